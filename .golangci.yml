version: "2"

run:
  build-tags: [e2e]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/remora-ray/remora]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - funlen
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - gosec
    - intrange
    - loggercheck
    - makezero
    - mirror
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  settings:
    funlen: {lines: 70, statements: 45, ignore-comments: true}
    gocognit: {min-complexity: 30}
    nolintlint: {require-explanation: true, require-specific: true}
    gosec:
      excludes:
        - G101 # takes the names of Secrets and of their keys for credentials
        - G104 # errcheck's job
        - G304 # files are named by whoever runs the program

    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: "pure code: take the time as an argument"
        - pattern: ^\w+\.(Now|NowMicro)$
          pkg: ^k8s\.io/apimachinery/pkg/apis/meta/v1$
          msg: "pure code: take the time as an argument"
        - pattern: ^os\.(Getenv|LookupEnv|Environ|ExpandEnv)$
          msg: "pure code: take settings as an argument"
        - pattern: ^net\.(Dial|Listen|Lookup|Resolve)
          msg: "pure code: leave the network to internal/raywatch"
        - pattern: ^testing\.(T|TB|common)\.Skip
          msg: CI skips nothing

    depguard:
      rules:
        everywhere:
          deny:
            - {pkg: github.com/ray-project/kuberay, desc: we write every line}
            - {pkg: k8s.io/kubectl, desc: it takes minutes to compile}
            - {pkg: github.com/onsi, desc: use plain go test with go-cmp}
            - {pkg: github.com/stretchr/testify, desc: use plain go test with go-cmp}
        shipped:
          files: ["**/api/**", "**/cmd/**", "**/internal/**", "!$test"]
          deny:
            - {pkg: github.com/remora-ray/remora/test, desc: for tests only}
            - {pkg: github.com/remora-ray/remora/internal/ray/raytest, desc: for tests only}

        # Imports point down this list.
        operator:
          files: ["**/internal/**", "!**/internal/operator/**"]
          deny:
            - {pkg: github.com/remora-ray/remora/internal/operator, desc: only main starts the operator}
        controllers:
          files: ["**/internal/**", "!**/internal/operator/**", "!$test"]
          deny:
            - {pkg: github.com/remora-ray/remora/internal/cluster, desc: controllers meet only through API objects}
            - {pkg: github.com/remora-ray/remora/internal/cron, desc: controllers meet only through API objects}
            - {pkg: github.com/remora-ray/remora/internal/job, desc: controllers meet only through API objects}
            - {pkg: github.com/remora-ray/remora/internal/service, desc: controllers meet only through API objects}
        plugin:
          files: ["**/internal/**", "!**/internal/{cli,console}/**", "!$test"]
          deny:
            - {pkg: github.com/remora-ray/remora/internal/cli, desc: only main starts the plugin}
            - {pkg: github.com/remora-ray/remora/internal/ops, desc: the operator does not act as a user}
            - {pkg: github.com/spf13/cobra, desc: commands belong in internal/cli}
            - {pkg: k8s.io/cli-runtime, desc: commands belong in internal/cli}
        builders:
          files: ["**/internal/{change,diagnose,gang,limits,manifest,redact,retention,settings,takeover,validate,yamljson}/*.go", "!$test"]
          deny:
            - {pkg: github.com/remora-ray/remora/internal/raywatch, desc: builders and validators sit below the watcher}
        without-kubernetes:
          files: ["**/internal/{podcert,ray,sleep,submitter}/**", "**/cmd/submitter/**"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/coder/websocket
            - github.com/google/go-cmp
            - github.com/remora-ray/remora/internal/podcert$
            - github.com/remora-ray/remora/internal/ray$
            - github.com/remora-ray/remora/internal/ray/raytest$
            - github.com/remora-ray/remora/internal/sleep$
            - github.com/remora-ray/remora/internal/submitter$
            - pgregory.net/rapid
        api:
          files: ["**/api/ray/**", "!$test"]
          list-mode: strict
          allow: [$gostd, k8s.io/api/, k8s.io/apimachinery/]

        pure:
          files:
            - "**/internal/{change,cluster,cron,diagnose,gang,job,limits,manifest,redact,retention,service,settings,takeover,validate,yamljson}/*.go"
            - "!**/internal/{cluster,cron,job,service}/{controller,observe,act,watch}.go"
            - "!$test"
          deny:
            - {pkg: github.com/remora-ray/remora/internal/kube, desc: "pure code returns changes, and has no client"}
            - {pkg: k8s.io/client-go, desc: "pure code returns changes, and has no client"}
            - {pkg: sigs.k8s.io/controller-runtime, desc: "pure code returns changes, and has no client"}
            - {pkg: context, desc: pure code does no I/O}
            - {pkg: net/http, desc: pure code does no I/O}
            - {pkg: os, desc: pure code does no I/O}
            - {pkg: crypto/rand, desc: pure code takes randomness as an argument}
            - {pkg: math/rand, desc: pure code takes randomness as an argument}
            - {pkg: github.com/google/uuid, desc: pure code takes randomness as an argument}
            - {pkg: k8s.io/apimachinery/pkg/util/rand, desc: pure code takes randomness as an argument}
            - {pkg: k8s.io/apimachinery/pkg/util/uuid, desc: pure code takes randomness as an argument}

  exclusions:
    presets: [std-error-handling]
    rules:
      # These three leave the "pure code" patterns to the files of depguard's "pure" rule.
      - linters: [forbidigo]
        text: pure code
        path-except: ^internal/(change|cluster|cron|diagnose|gang|job|limits|manifest|redact|retention|service|settings|takeover|validate|yamljson)/
      - linters: [forbidigo]
        text: pure code
        path: ^internal/(cluster|cron|job|service)/(controller|observe|act|watch)\.go$
      - linters: [forbidigo]
        text: pure code
        path: _test\.go$
      # Tests and build tools have no untrusted input, and a table is long without being complex.
      - linters: [gosec]
        path: ^(hack|test)/|_test\.go$
      - linters: [funlen]
        path: _test\.go$
