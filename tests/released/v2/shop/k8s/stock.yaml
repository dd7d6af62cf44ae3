apiVersion: apps/v1
kind: Deployment
metadata:
  name: stock
spec:
  replicas: 6
  selector:
    matchLabels: {app: stock}
  template:
    metadata:
      labels: {app: stock}
    spec:
      containers:
        - name: main
          image: shop/stock
          env:
            - {name: STORE_ADDR, value: "store:6379"}
          resources:
            limits:
              cpu: "4"
          livenessProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
---
apiVersion: v1
kind: Service
metadata:
  name: stock
spec:
  selector: {app: stock}
  ports:
    - port: 8080
