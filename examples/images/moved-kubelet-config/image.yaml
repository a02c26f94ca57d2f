# kubelet's configuration has moved. The image joins by itself, and fails at stage
# user-data with ../../user-data/max-pods.sh, which edits the file in its old place.
family: al2
remove: [/etc/kubernetes/kubelet/kubelet-config.json]
