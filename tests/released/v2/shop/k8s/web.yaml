apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 4
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: main
          image: shop/web
          env:
            - {name: PRICE_URL, value: "http://price:8080"}
            - {name: STOCK_URL, value: "http://stock:8080"}
            - {name: ORDERS_URL, value: "http://orders:8080"}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
    - port: 8080
