apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: stock
spec:
  hosts: [stock]
  http:
    - retries:
        attempts: 0
      timeout: 1s
      route:
        - destination: {host: stock}
