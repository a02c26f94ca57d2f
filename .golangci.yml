version: "2"

run:
  build-tags: [slow, kind]

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - errorlint
    - gochecknoinits
    - gocritic
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
        - name: error-return
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: unused-parameter
        - name: var-naming
    staticcheck:
      dot-import-whitelist: [github.com/eksdrill/eksdrill/harness]
    # The import rules of docs/architecture.md.
    depguard:
      rules:
        fakes:
          files: ["**/fakes/**"]
          list-mode: lax
          allow: [github.com/eksdrill/eksdrill/fakes, github.com/eksdrill/eksdrill/internal]
          deny: [{pkg: github.com/eksdrill/eksdrill, desc: the fakes import nothing else here}]
        reports:
          files: ["**/reports/**"]
          list-mode: lax
          allow: [github.com/eksdrill/eksdrill/reports]
          deny: [{pkg: github.com/eksdrill/eksdrill, desc: reports import nothing else here}]
        scenarios:
          files: ["**/scenarios/**"]
          list-mode: lax
          allow: [github.com/eksdrill/eksdrill/harness$]
          deny: [{pkg: github.com/eksdrill/eksdrill, desc: a scenario imports only the harness}]
        harness:
          files: ["**/harness/**"]
          list-mode: lax
          deny: [{pkg: github.com/eksdrill/eksdrill/scenarios, desc: the harness knows no scenario}]
        public:
          files: ["**/harness/*.go"]
          list-mode: lax
          deny: [{pkg: github.com/eksdrill/eksdrill/fakes, desc: the public API reaches the fakes only through its internal packages}]
        real:
          files:
            - "**/harness/internal/{eks,cluster,probe,evidence,diagnose,privacy,fault,boot,awsauth}/*.go"
            - "!$test"
          list-mode: lax
          deny: [{pkg: github.com/eksdrill/eksdrill/fakes, desc: what runs against real AWS knows no fake}]
        shared:
          files: ["${base-path}/internal/**"]
          list-mode: lax
          allow: [github.com/eksdrill/eksdrill/internal]
          deny: [{pkg: github.com/eksdrill/eksdrill, desc: the shared formats import nothing else here}]
        internal:
          files: ["**/harness/internal/**"]
          list-mode: lax
          allow: [github.com/eksdrill/eksdrill/harness/internal]
          deny: [{pkg: github.com/eksdrill/eksdrill/harness, desc: nothing internal imports the public API or the CLI}]
  exclusions:
    presets: [std-error-handling]
    rules:
      # The methods of interfaces, and of the lab's RPC service, are described where they are called.
      - path: harness/internal/(lab/control|local/substrate_linux|kind/)
        text: "exported:"

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
