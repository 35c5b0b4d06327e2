# Runs a sensor on each node of a Kubernetes cluster, on the interface of the node's default route.
# The namespace must allow the `privileged` Pod Security level, which host networking always needs.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: weir
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: weir
  template:
    metadata:
      labels:
        app.kubernetes.io/name: weir
    spec:
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: weir
          image: localhost/weir:0.2.0 # Or the name under which you have pushed it to your registry.
          args: [run, -o, /var/lib/weir]
          securityContext:
            runAsUser: 0 # Kubernetes gives added capabilities to no other user.
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            capabilities:
              drop: [ALL]
              # weir needs these to count. Add NET_ADMIN for the faster hooks, XDP and tc, and for
              # `block floods`.
              add: [BPF, PERFMON, NET_RAW]
          resources:
            requests:
              cpu: 50m
              memory: 256Mi
            limits:
              memory: 2Gi # Below 1.5 GiB, weir makes its tables smaller.
          volumeMounts:
            - {name: history, mountPath: /var/lib/weir}
            - {name: socket, mountPath: /run}
      volumes:
        - name: history
          hostPath: {path: /var/lib/weir-daemonset, type: DirectoryOrCreate}
        - name: socket
          emptyDir: {medium: Memory}
