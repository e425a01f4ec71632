AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: The AgentCI GitHub App, and the bucket for its baselines.

Parameters:
  Workflow:
    Description: The file in .github/workflows/ that the App dispatches.
    Type: String
    Default: agentci.yml
    AllowedPattern: '[\w.-]+\.ya?ml'
  TimeoutMinutes:
    Description: How long a check waits for its verdict, the wait for a runner included.
    Type: Number
    Default: 120
    MinValue: 5
    MaxValue: 1440
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 180, 365]
  GitHubApiUrl:
    Description: For GitHub Enterprise Server, https://HOST/api/v3.
    Type: String
    Default: https://api.github.com
    AllowedPattern: 'https://\S+'
  OidcIssuer:
    Description: For GitHub Enterprise Server, https://HOST/_services/token.
    Type: String
    Default: https://token.actions.githubusercontent.com
    AllowedPattern: 'https://\S+'

Resources:
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      VersioningConfiguration: {Status: Enabled}
      LifecycleConfiguration:
        Rules:
          - Id: earlier-versions
            Status: Enabled
            NoncurrentVersionExpiration: {NoncurrentDays: 30}
            ExpiredObjectDeleteMarker: true
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 1}
          - Id: uploads
            Status: Enabled
            Prefix: uploads/
            ExpirationInDays: 1
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          - Id: deliveries # GitHub can deliver one again for up to 7 days
            Status: Enabled
            Prefix: deliveries/
            ExpirationInDays: 8
          - Id: checks # about as long as GitHub keeps them
            Status: Enabled
            Prefix: checks/
            ExpirationInDays: 400
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          - Id: open
            Status: Enabled
            Prefix: open/
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          - Id: health
            Status: Enabled
            Prefix: health/
            NoncurrentVersionExpiration: {NoncurrentDays: 1}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  # It starts with a random value. `agentci app create` stores the App's id, key and webhook secret.
  Secret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: The secrets of the AgentCI GitHub App.
      GenerateSecretString: {}

  FailureQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: app
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource: !Sub "${Bucket.Arn}/*"
              - Effect: Allow
                Action: s3:DeleteObject
                Resource:
                  - !Sub "${Bucket.Arn}/open/*"
                  - !Sub "${Bucket.Arn}/repositories/*/baselines/*/recordings/*"
              - Effect: Allow # without it, a missing key reads as a refusal
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref Secret
              - Effect: Allow # itself, by name, since a reference would be circular
                Action: lambda:InvokeFunction
                Resource: !Sub "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-app"
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt FailureQueue.Arn
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn

  Function:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: makefile
    Properties:
      FunctionName: !Sub "${AWS::StackName}-app"
      CodeUri: lambda
      Handler: agentci_app.function.handler
      Runtime: python3.13
      Architectures: [x86_64]
      MemorySize: 1769 # one whole core
      Timeout: 120
      Role: !GetAtt Role.Arn
      LoggingConfig:
        LogGroup: !Ref Logs
      Environment:
        Variables:
          AGENTCI_BUCKET: !Ref Bucket
          AGENTCI_SECRET_NAME: !Ref Secret
          AGENTCI_WORKFLOW: !Ref Workflow
          AGENTCI_TIMEOUT_MINUTES: !Ref TimeoutMinutes
          AGENTCI_GITHUB_API_URL: !Ref GitHubApiUrl
          AGENTCI_OIDC_ISSUER: !Ref OidcIssuer
      FunctionUrlConfig:
        AuthType: NONE # the function checks GitHub's signature or an OIDC token
      EventInvokeConfig:
        MaximumRetryAttempts: 2
        MaximumEventAgeInSeconds: 3600
        DestinationConfig:
          OnFailure:
            Type: SQS
            Destination: !GetAtt FailureQueue.Arn
      Events:
        Sweep:
          Type: Schedule
          Properties:
            Schedule: rate(5 minutes)
            Input: '{"task": "sweep"}'

Outputs:
  Url:
    Description: For `baselines.store`, and for the Action's input `app`.
    Value: !GetAtt FunctionUrl.FunctionUrl
  Baselines:
    Description: With a repository's id added, `baselines.store` for a laptop that has AWS credentials.
    Value: !Sub "s3://${Bucket}/repositories/"
  SecretName:
    Value: !Ref Secret
  GitHubApiUrl:
    Value: !Ref GitHubApiUrl
  FailureQueue:
    Value: !Ref FailureQueue
  Logs:
    Value: !Ref Logs
