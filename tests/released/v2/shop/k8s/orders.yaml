apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 2
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      containers:
        - name: main
          image: shop/orders
          env:
            - {name: STOCK_URL, value: "http://stock:8080"}
            - {name: STORE_ADDR, value: "store:6379"}
---
apiVersion: v1
kind: Service
metadata:
  name: orders
spec:
  selector: {app: orders}
  ports:
    - port: 8080
