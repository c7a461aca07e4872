# An Ingress that asks Ratewell about each request, and the Service that it asks. Give the servers
# of ../kubernetes/ratewell.yaml --rules or --rate, and --trusted-proxy with the range of the
# controller's pods. A denial is 403 until you apply controller.yaml.

apiVersion: v1
kind: Service
metadata:
  name: ratewell-auth
spec:
  # Not headless, since nginx would go on using the address of a pod that has gone.
  selector: {app: ratewell}
  ports:
    - {name: http, port: 8080}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: site
  annotations:
    # Change "default" to Ratewell's namespace. Without ?host, a client can name another host than
    # the one that it is routed to. Add no auth-cache-key or auth-keepalive: the first skips the
    # question, and the second loses the reply's headers.
    nginx.ingress.kubernetes.io/auth-url: http://ratewell-auth.default.svc.cluster.local:8080/v1/auth/ingress-nginx?host=$host
spec:
  ingressClassName: nginx
  rules:
    - host: example.com                     # yours
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: application, port: {number: 80}}    # yours
