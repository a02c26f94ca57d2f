clusterID: %q
server:
  backendMode: [%s]
  stateDir: %q
  kubeconfig: %q
  kubeconfigPregenerated: true
  dynamicfilepath: %q
