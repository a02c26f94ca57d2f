# A row with `match` is found in the real programs' lines. For each stage the first
# that matches wins, so the specific ones come first. Code chooses the other rows.

- id: unknown
  cause: The evidence shows where the node stopped, and does not tell why.
  fix: Read the node's journal from that stage on.
- id: too-little-evidence
  cause: The evidence does not show whether the node works.
  fix: Collect the node's journal, and its Node and CSRs.

- id: no-agent
  cause: The instance never answered through SSM, and no Node appeared.
  fix: Check that its subnet reaches SSM and the cluster, that its role has AmazonSSMManagedInstanceCore, and that its user data does not power it off.
- id: agent-silent
  cause: The node serves and takes no commands, so nothing shows whether its user data ended well or its daemons stay up.
  fix: Keep the SSM agent in the image and running, at least for this test.
- id: instance-ended
  certain: true
  cause: The instance was ended from outside, which says nothing about its image or its user data.
  fix: Find who ended it from the reason that EC2 gives, and launch another.

- id: byte-order-mark
  stages: [user-data]
  match: Unhandled non-multipart.*(\\ufeff|\\xef\\+xbb\\+xbf)
  certain: true
  neverRan: true
  cause: The file starts with a byte order mark (BOM), so cloud-init does not see its first line and ignores it.
  fix: Save it as UTF-8 without a BOM.
- id: no-shebang
  stages: [user-data]
  match: Unhandled non-multipart|[Ee]xec format error
  certain: true
  neverRan: true
  cause: cloud-init cannot run user data whose very first line is not `#!/bin/bash` or the like.
  fix: Make `#!/bin/bash` the first line, with nothing before it.
- id: carriage-return
  stages: [user-data]
  match: \\r["']|\^M|cannot execute. required file not found
  certain: true
  cause: A script has Windows (CRLF) line ends, and the shell takes the carriage return as part of a word.
  fix: Save it with LF line ends, for instance with dos2unix.
- id: bootstrap-on-al2023
  stages: [user-data]
  match: bootstrap\.sh has been removed
  certain: true
  cause: The user data calls /etc/eks/bootstrap.sh, which AL2023 does not have.
  fix: Replace the call with a NodeConfig that gives the cluster's name, endpoint, CA and service CIDR.
- id: nodeconfig-incomplete
  stages: [user-data]
  match: is missing in cluster configuration
  certain: true
  cause: The NodeConfig lacks a field that nodeadm requires; unlike bootstrap.sh, it never asks EKS.
  fix: Set name, apiServerEndpoint, certificateAuthority and cidr under spec.cluster, in just that letter case.
- id: nodeconfig-invalid
  stages: [user-data]
  match: failed to decode node config|could not find NodeConfig|no config in chain
  cause: nodeadm finds no NodeConfig that it can read in the user data.
  fix: Give it one, bare or as a MIME part of type application/node.eks.aws, with apiVersion node.eks.aws/v1alpha1.
- id: bootstrap-arguments
  stages: [user-data]
  match: cluster name is not defined|base64. invalid input|unbound variable
  cause: A value that the bootstrap needs is empty or malformed, often because a template was not filled in.
  fix: Check the variables on that line in the user data as it reaches the instance.
- id: script-syntax
  stages: [user-data]
  match: syntax error(. unexpected end of file| near unexpected token)|unexpected EOF while|Failed loading yaml blob
  certain: true
  cause: The user data does not parse.
  fix: Fix the line that the evidence names.
- id: aws-unreachable
  stages: [user-data]
  match: operation error (EC2|EKS|ec2imds)|exceeded max wait time for InstanceCondition|failed to get PrivateDnsName
  cause: The bootstrap gave up on the metadata service or an AWS API, and user data runs only once.
  fix: Run the bootstrap again or replace the instance, and check the node role's permissions.
- id: lab-lacks
  ofUserData: true
  cause: The user data needs something that a sealed lab does not have, though the real AMI or network may.
  fix: Supply the real file or tool under rootfs/ of an image folder, and pass that with --image.
- id: image-lacks
  ofUserData: true
  cause: The user data needs a file that this image has taken out.
  fix: Put the file back into the image, or change the user data to do without it.
- id: no-bootstrap
  cause: The user data ran to its end without joining the node to a cluster.
  fix: Call /etc/eks/bootstrap.sh from it, and check any condition around that call.
- id: user-data-failed
  stages: [user-data]
  match: Failed running /|Failed to run module scripts.user|Running module scripts.user .* failed
  cause: The user data failed before kubelet was started.
  fix: Read /var/log/cloud-init-output.log on the node. A reboot does not run user data again.

- id: runtime-failed
  stages: [runtime]
  match: level=fatal|^containerd. |level=error
  cause: containerd does not start.
  fix: Check what the image or the user data writes to /etc/containerd/config.toml.
- id: containerd-stopped
  cause: containerd was stopped, and nothing has started it again.
  fix: Start containerd after the step that stops it.

- id: kubelet-stopped
  cause: kubelet was stopped, and nothing has started it again. Where its unit requires containerd, stopping containerd does that too.
  fix: Start kubelet after the step that stops it.
- id: ca-missing
  stages: [kubelet]
  match: unable to read certificate-authority|unable to load client CA file.*no such file
  cause: kubelet was started before the bootstrap had written /etc/kubernetes/pki/ca.crt.
  fix: Find where the user data stopped, then run the bootstrap again or replace the instance.
- id: ca-invalid
  stages: [kubelet]
  match: unable to load root certificates|unable to load client CA file|(missing content for|error loading) CA bundle
  cause: ca.crt holds no certificate. The value given was empty, "None" or not the base64 of a PEM file.
  fix: Pass cluster.certificateAuthority.data from DescribeCluster unchanged, once the cluster is ACTIVE.
- id: kubelet-flag
  stages: [kubelet]
  match: unknown flag|unrecognized feature gate
  certain: true
  cause: This kubelet does not accept one of its flags; flags are removed between releases.
  fix: Take the flag out of the unit or the user data, or move it into kubelet's configuration.
- id: reserved-label
  stages: [kubelet]
  match: unknown reserved Kubernetes labels|unknown 'kubernetes.io' or 'k8s.io' labels
  certain: true
  cause: --node-labels has a label under kubernetes.io or k8s.io that a node may not give itself, such as node-role.kubernetes.io/worker.
  fix: Use a label under node.kubernetes.io or your own domain, or add it with kubectl once the node has joined.
- id: kubelet-flag-value
  stages: [kubelet]
  match: failed to parse kubelet flag|unknown command|failed to validate kubelet flags
  cause: A flag of kubelet's has an empty or malformed value, or a space has split it in two.
  fix: Fix the flag that the evidence names, and check its quoting.
- id: lab-lacks-for-kubelet
  stages: [kubelet]
  match: credential.provider.*(no such file|does not exist|did not exist)|Failed to start ContainerManager|[iI]nvalid kernel flag|cpu ?manager
  mayBeTheLab: true
  cause: kubelet is set to use something that a lab's machine does not have.
  fix: Supply the file through an image folder, or try the setting on EKS.
- id: kubelet-config
  stages: [kubelet]
  match: failed to load kubelet config|failed to (merge|validate) kubelet conf|cannot unmarshal
  cause: kubelet cannot read its configuration. A number or a boolean in quotes is the usual reason.
  fix: Fix the field that the evidence names.
- id: kubelet-failed
  stages: [kubelet]
  match: command failed|^Error. 
  cause: kubelet exits as it starts.
  fix: Read `journalctl -u kubelet` on the node.
- id: unit-time-limit
  stages: [runtime, kubelet]
  match: Service reached runtime time limit
  certain: true
  cause: systemd ended the daemon because its unit sets RuntimeMaxSec, and did not start it again.
  fix: Take RuntimeMaxSec out of the unit and its drop-ins.
- id: unit-step-failed
  stages: [runtime, kubelet]
  match: Control process exited|Failed to locate executable|Failed at step|Failed to load environment files
  cause: A step of the daemon's unit fails before the daemon can run.
  fix: Check ExecStartPre, ExecStart and EnvironmentFile in the unit and its drop-ins.
- id: daemon-killed
  stages: [runtime, kubelet]
  match: Main process exited, code=(killed|dumped)
  cause: The daemon was killed, and has not come back.
  fix: Give its unit Restart=on-failure or Restart=always, and find what kills it.
- id: keeps-restarting
  certain: true
  cause: The daemon does not stay up. The node serves only between its restarts.
  fix: Find what ends it in `journalctl -u kubelet -u containerd`, such as a watchdog or a limit in its unit.
- id: interrupted
  certain: true
  cause: The node joined, and later stopped serving for a while.
  fix: Find in its journal what stopped kubelet or containerd, or cut them off, such as a timer or a late step of the user data.

- id: credential-plugin
  stages: [authenticate]
  match: getting credentials
  cause: kubelet cannot get a token, because the program that its kubeconfig names is missing or fails.
  fix: Put aws (AL2023) or aws-iam-authenticator (AL2) back into the image, and check that it reaches the metadata service.
- id: wrong-ca
  stages: [authenticate]
  match: certificate signed by unknown authority
  certain: true
  cause: The CA in the user data is another cluster's.
  fix: Take cluster.certificateAuthority.data from DescribeCluster for this cluster. It changes when a cluster is recreated.
- id: unreachable
  stages: [authenticate]
  match: dial tcp|proxyconnect
  mayBeTheLab: true
  cause: kubelet cannot reach the endpoint that it was given.
  fix: Check the endpoint in the user data, and the route and security groups between the node and it.
- id: cluster-role-denied
  stages: [authenticate]
  match: failed querying private DNS
  cause: The control plane cannot look the instance up in EC2, so it cannot name the node.
  fix: Give the cluster's role ec2:DescribeInstances, as AmazonEKSClusterPolicy does.
- id: sts-failing
  stages: [authenticate]
  match: sts getCallerIdentity (failed|was throttled)
  cause: STS does not vouch for the node's token. A token made for another cluster name fails in this way.
  fix: Check the cluster's name in the user data, and the state of STS.
- id: aws-auth-unparsed
  certain: true
  cause: mapRoles is not valid YAML, so the authenticator has dropped every role, not only the faulty entry.
  fix: Fix the line that the evidence names, counted from the start of mapRoles.
- id: miscased-key
  certain: true
  cause: The key mapRoles is in another letter case, so the authenticator sees no roles.
  fix: Spell the key mapRoles.
- id: role-path
  certain: true
  cause: The entry's rolearn has an IAM path. STS reports a role without its path, so the two never match.
  fix: Remove the path from the rolearn.
- id: instance-profile
  certain: true
  cause: The entry names the instance profile, and callers are known by their role.
  fix: Use the role's ARN, with role/ in place of instance-profile/.
- id: unmapped
  stages: [authenticate]
  match: (ARN|[Ii]dentity) is not mapped
  certain: true
  cause: The node's role has no entry in aws-auth that matches, and no access entry.
  fix: Map the role's ARN, without a path, to system:node:{{EC2PrivateDNSName}} in groups system:bootstrappers and system:nodes.
- id: unauthorized
  stages: [authenticate]
  match: Unauthorized|provide credentials
  cause: The API server refuses the node's token, and only the authenticator's log tells why. The role may not be mapped, the token may name another cluster, or the control plane may be unable to ask STS or EC2.
  fix: Look for "access denied" in the cluster's authenticator log, and check the role's entry in aws-auth or its access entry.

- id: empty-node-name
  stages: [register]
  match: User \\?"system:node:\\?"|unknown node for user \\?"system:node:\\?"
  certain: true
  cause: The node's user name is a bare system:node:. Either a template tool ate {{EC2PrivateDNSName}} in aws-auth, or EC2 gave the authenticator an empty name, which it keeps.
  fix: Restore and escape the placeholder in the username; if it is there, replace the instance.
- id: name-mismatch
  stages: [register]
  match: is not allowed to modify node|only its own Node object
  cause: The node's name differs from the one in its user name, so it may not register.
  fix: Make them agree. Use system:node:{{EC2PrivateDNSName}} in aws-auth, and leave kubelet's --hostname-override at the instance's private DNS name.
- id: not-in-system-nodes
  stages: [register]
  match: cannot (create|get) resource \\?"nodes
  certain: true
  cause: The node's user is not in the group system:nodes, or is not named system:node:NAME, so the node authorizer grants it nothing.
  fix: Give the role's entry the groups system:bootstrappers and system:nodes, and the username system:node:{{EC2PrivateDNSName}}.
- id: register-failed
  stages: [register]
  match: Unable to register node|forbidden
  cause: The API server refuses the Node.
  fix: Fix what the evidence names; a label or taint that a node may not set is common.

- id: no-cni
  cause: The Node is registered and not Ready, because it has no network configuration.
  fix: Check the CNI's DaemonSet on this node, and that it tolerates the node's taints.
- id: kubelet-silent
  cause: kubelet has stopped reporting to the API server, and logs no reason.
  fix: Check that the machine and kubelet still run, and that they reach the cluster's endpoint.

- id: csr-wrong-requester
  certain: true
  cause: The role maps to a user who is not the node, so EKS never approves kubelet's serving certificate. Of several entries for one role, the last wins.
  fix: Keep one entry for the role, with username system:node:{{EC2PrivateDNSName}}, then restart kubelet.
- id: csr-pending
  cause: EKS has not approved kubelet's CSR, and kubelet waits 15 minutes before it makes another.
  fix: Restart kubelet, or approve the CSR with `kubectl certificate approve`.
- id: csr-not-issued
  cause: EKS has approved the CSR and does not sign it. It cannot verify a name in it, or holds it after an earlier one.
  fix: Use IP-name hostnames, and do not restart containerd or kubelet while the first CSR is pending.
- id: csr-denied
  certain: true
  cause: kubelet's CSR was denied, or its signer failed it. EKS's own approver denies none, so another approver or a person did.
  fix: Read the reason with `kubectl describe csr`, fix what it names, and restart kubelet.
- id: no-csr
  cause: kubelet has asked for no serving certificate.
  fix: Set serverTLSBootstrap to true, and check that the Node has addresses.

- id: sandbox-image
  stages: [pod]
  match: failed to get sandbox image
  mayBeTheLab: true
  cause: containerd is set to a sandbox image that is not on the node and cannot be pulled.
  fix: Set the sandbox image to the one that the AMI holds, localhost/kubernetes/pause:latest.
- id: pod-failed
  stages: [pod]
  match: Error syncing pod
  mayBeTheLab: true
  cause: A pod does not start on the node.
  fix: Read the pod's events, and `journalctl -u containerd` on the node.
- id: workload-failed
  cause: The node answers, and does not do the work that it should.
  fix: Read the events and the log of the pod that the evidence names, or else the node's journal.

- id: logs-failed
  cause: The API server cannot get logs from kubelet, or run a command through it.
  fix: Check that the control plane reaches port 10250 on the node, and kubelet's authentication settings.

# These are found on a node that serves, too.
- id: endless-loop
  unfinished: true
  ofUserData: true
  cause: The user data still loops on this line after ten minutes, waiting for something that nothing in it provides.
  fix: Give the loop a limit, or move it after the bootstrap. If the AMI provides what it waits for, supply that through an image.
- id: blocked
  unfinished: true
  ofUserData: true
  cause: The user data has not ended, and waits on this line.
  fix: Give the step a time limit, or move it after the bootstrap. If the AMI provides what it waits for, supply that through an image.
- id: powered-off
  cause: The node powered itself off.
  fix: Find the step of the user data or the image that does so, and what led to it.
- id: shadowed-entry
  cause: The role has several entries, and the node joins only because the last one wins. The others, and their groups, are ignored.
  fix: Merge them into one entry.
- id: section-unparsed
  cause: Part of aws-auth does not parse. Nodes join, but whoever that part maps is locked out.
  fix: Fix the line that the evidence names, counted from the start of its section.
- id: kubelet-restarted
  cause: kubelet was restarted once it was running. If that lands while its first CSR is pending, the key is lost and a second CSR is needed.
  fix: Configure and restart containerd before the bootstrap, not after it.
- id: step-failed
  ofUserData: true
  cause: The node joined although a step of the user data failed.
  fix: Fix that step, or take it out.
- id: nodeadm-failed
  cause: One of the AMI's own nodeadm units failed. The node joined only because a script started kubelet.
  fix: Give the NodeConfig as a MIME part of its own, and let the AMI run nodeadm.
- id: windows-line-ends
  cause: A script has Windows (CRLF) line ends. It works only because cloud-init converts the scripts that it is handed directly; run in any other way, it fails.
  fix: Save it with LF line ends, for instance with dos2unix.
- id: other-kubelet
  cause: The lab's kubelet no longer has this flag or feature gate. The release that your nodes run may still have it.
  fix: Take it out before you upgrade. To judge the file by your own release, pass an --image that carries your kubelet.

# These are read off the user's files, with no node.
- id: proxy
  cause: The user data sets up a proxy, and a lab has none. What matters is whether the real one lets the node through.
  fix: Make sure that no_proxy holds the metadata address, the VPC's and the Services' ranges, and the cluster's endpoint.
- id: other-system
  cause: A lab models how Amazon Linux nodes boot, and no other system.
  fix: Launch one such node in a test cluster. Its aws-auth can still be replayed alone.
- id: other-partition
  cause: A lab models only the aws partition.
  fix: Replay a copy of the file with arn:aws in place of the partition's prefix.
