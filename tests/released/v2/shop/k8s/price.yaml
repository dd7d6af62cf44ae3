apiVersion: apps/v1
kind: Deployment
metadata:
  name: price-v2
spec:
  replicas: 4
  selector:
    matchLabels: {app: price}
  template:
    metadata:
      labels: {app: price}
    spec:
      containers:
        - name: main
          image: shop/price
---
apiVersion: v1
kind: Service
metadata:
  name: price
spec:
  selector: {app: price}
  ports:
    - port: 8080
