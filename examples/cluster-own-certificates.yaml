# TLS with a CA of your own, in the Secret ray-ca:
#   openssl req -x509 -newkey rsa:3072 -nodes -days 3650 -subj /CN=ray -keyout ca.key -out ca.crt
#   kubectl create secret tls ray-ca --cert=ca.crt --key=ca.key
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: own-certificates
spec:
  rayVersion: "2.54.0"
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 60
    env: &tls-env
      - {name: RAY_USE_TLS, value: "1"}
      - {name: RAY_TLS_SERVER_CERT, value: /tls/tls.crt}
      - {name: RAY_TLS_SERVER_KEY, value: /tls/tls.key}
      - {name: RAY_TLS_CA_CERT, value: /tls/ca.crt}
    volumeMounts: &tls-mounts
      - {name: tls, mountPath: /tls, readOnly: true}
  headGroupSpec:
    rayStartParams: {num-cpus: "0"} # No tasks on the head.
    template: &template
      spec:
        initContainers:
          - name: sign
            image: rayproject/ray:2.54.0
            command: [bash, -ec]
            args:
              - |
                cd /tls && cp /ca/tls.crt ca.crt
                # The operator gives every init container the head's name as FQ_RAY_IP.
                echo "subjectAltName=DNS:localhost,DNS:$FQ_RAY_IP,IP:127.0.0.1,IP:$POD_IP" >names
                openssl req -newkey rsa:2048 -nodes -subj /CN=ray -keyout tls.key |
                  openssl x509 -req -days 365 -CA ca.crt -CAkey /ca/tls.key -CAcreateserial -extfile names -out tls.crt
            env:
              - name: POD_IP
                valueFrom: {fieldRef: {fieldPath: status.podIP}}
            volumeMounts:
              - {name: ca, mountPath: /ca, readOnly: true}
              - {name: tls, mountPath: /tls}
        containers:
          - name: ray
            image: rayproject/ray:2.54.0
            env: *tls-env
            volumeMounts: *tls-mounts
            resources:
              requests: {cpu: "2", memory: 2Gi}
              limits: {memory: 4Gi}
        volumes:
          - {name: ca, secret: {secretName: ray-ca}}
          - {name: tls, emptyDir: {medium: Memory}}
  workerGroupSpecs:
    - groupName: small
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {num-cpus: "2"} # An older Ray's autoscaler does not read the CPU request.
      template: *template
