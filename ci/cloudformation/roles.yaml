AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  eksdrill's node role, the policy that running it needs, and a role with that
  policy for one GitHub repository's workflows.

Parameters:
  ClusterName:
    Type: String
    Default: eksdrill
  GitHubSubject:
    Type: String
    Description: >-
      The exact sub claim of the workflows, such as repo:ORG/REPO:ref:refs/heads/main.
      Repositories created from 2026-07-15 have ids in it, as in
      repo:ORG@123/REPO@456:ref:refs/heads/main.
    AllowedPattern: repo:[^*?]+
  CreateOIDCProvider:
    Type: String
    Description: An account can have only one for GitHub.
    Default: "true"
    AllowedValues: ["true", "false"]

Conditions:
  CreatesProvider: !Equals [!Ref CreateOIDCProvider, "true"]

Resources:
  GitHubProvider:
    Type: AWS::IAM::OIDCProvider
    Condition: CreatesProvider
    Properties:
      Url: https://token.actions.githubusercontent.com
      ClientIdList: [sts.amazonaws.com]

  NodeRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: eksdrill-node
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ec2.amazonaws.com}
            Action: sts:AssumeRole
          # eksdrill makes a token of this role to see that a change to aws-auth has taken effect.
          - Effect: Allow
            Principal: {AWS: !Ref AWS::AccountId}
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEKSWorkerNodePolicy
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEKS_CNI_Policy
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEC2ContainerRegistryPullOnly
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonSSMManagedInstanceCore

  NodeProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: eksdrill-node
      Roles: [!Ref NodeRole]

  DrillPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      ManagedPolicyName: eksdrill
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: Read
            Effect: Allow
            Action:
              - ec2:DescribeImages
              - ec2:DescribeInstances
              - ec2:DescribeInstanceTypes
              - ec2:DescribeLaunchTemplateVersions
              - ssm:GetCommandInvocation
            Resource: "*"
          - Sid: FindAMIs
            Effect: Allow
            Action: [ssm:GetParameter]
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/eks/optimized-ami/*
          - Sid: LaunchOnlyTagged
            Effect: Allow
            Action: [ec2:RunInstances]
            Resource:
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
            Condition:
              StringEquals: {aws:RequestTag/eksdrill/cluster: !Ref ClusterName}
          - Sid: LaunchFrom
            Effect: Allow
            Action: [ec2:RunInstances]
            Resource:
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::image/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:subnet/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:security-group/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:key-pair/*
          - Sid: TagAtLaunch
            Effect: Allow
            Action: [ec2:CreateTags]
            Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:*/*
            Condition:
              StringEquals: {ec2:CreateAction: RunInstances}
          - Sid: ActOnOwnInstances
            Effect: Allow
            Action: [ec2:RebootInstances, ec2:TerminateInstances, ssm:SendCommand]
            Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
            Condition:
              StringEquals: {aws:ResourceTag/eksdrill/cluster: !Ref ClusterName}
          - Sid: RunShellScripts
            Effect: Allow
            Action: [ssm:SendCommand]
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}::document/AWS-RunShellScript
          - Sid: UseTheNodeRole
            Effect: Allow
            Action: [iam:PassRole, sts:AssumeRole]
            Resource: !GetAtt NodeRole.Arn
          - Sid: ReadTheCluster
            Effect: Allow
            Action: [eks:DescribeCluster, eks:ListAccessEntries, eks:DescribeAccessEntry]
            Resource:
              - !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
              - !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:access-entry/${ClusterName}/*
          - Sid: AdmitTheNodeRole
            Effect: Allow
            Action: [eks:CreateAccessEntry]
            Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
            Condition:
              ArnEquals: {eks:principalArn: !GetAtt NodeRole.Arn}
          - Sid: ManageItsAccessEntry
            Effect: Allow
            Action: [eks:TagResource, eks:DeleteAccessEntry]
            Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:access-entry/${ClusterName}/role/${AWS::AccountId}/${NodeRole}/*
          - Sid: TagItAtCreation
            Effect: Allow
            Action: [eks:TagResource]
            Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
            Condition:
              ForAllValues:StringEquals: {aws:TagKeys: [eksdrill/run, eksdrill/trial, eksdrill/expires]}

  WorkflowRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: eksdrill-workflow
      MaxSessionDuration: 14400
      ManagedPolicyArns: [!Ref DrillPolicy]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Federated: !If
                - CreatesProvider
                - !Ref GitHubProvider
                - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/token.actions.githubusercontent.com
            Action: sts:AssumeRoleWithWebIdentity
            Condition:
              StringEquals:
                token.actions.githubusercontent.com:aud: sts.amazonaws.com
                token.actions.githubusercontent.com:sub: !Ref GitHubSubject

Outputs:
  WorkflowRoleArn:
    Value: !GetAtt WorkflowRole.Arn
  PolicyArn:
    Description: Attach it to anyone else who runs eksdrill.
    Value: !Ref DrillPolicy
