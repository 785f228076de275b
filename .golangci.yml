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
    - lll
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
    lll: {line-length: 120, tab-width: 4}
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
          msg: "pure code: leave the network to package raywatch"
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
            - {pkg: github.com/remora-ray/remora/internal/shared/ray/raytest, desc: for tests only}

        # The layers of internal/README.md, from the top. Each lists all that it may import of internal/.
        operator:
          files: ["**/internal/operator/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/remora-ray/remora/internal/operator
            - github.com/remora-ray/remora/internal/user/preflight
            - github.com/remora-ray/remora/internal/controller
            - github.com/remora-ray/remora/internal/model
            - github.com/remora-ray/remora/internal/shared
          deny:
            - {pkg: github.com/remora-ray/remora/internal, desc: see internal/README.md}
            - {pkg: github.com/spf13/cobra, desc: commands belong in internal/plugin}
            - {pkg: k8s.io/cli-runtime, desc: commands belong in internal/plugin}
        plugin:
          files: ["**/internal/plugin/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/remora-ray/remora/internal/plugin
            - github.com/remora-ray/remora/internal/user
            - github.com/remora-ray/remora/internal/model
            - github.com/remora-ray/remora/internal/shared
          deny:
            - {pkg: github.com/remora-ray/remora/internal, desc: see internal/README.md}
        user:
          files: ["**/internal/user/**", "!**/internal/user/preflight/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/remora-ray/remora/internal/user
            - github.com/remora-ray/remora/internal/model
            - github.com/remora-ray/remora/internal/shared
          deny:
            - {pkg: github.com/remora-ray/remora/internal, desc: see internal/README.md}
            - {pkg: github.com/spf13/cobra, desc: commands belong in internal/plugin}
            - {pkg: k8s.io/cli-runtime, desc: commands belong in internal/plugin}
        server:
          files: ["**/internal/server/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/remora-ray/remora/internal/server
            - github.com/remora-ray/remora/internal/user
            - github.com/remora-ray/remora/internal/model
            - github.com/remora-ray/remora/internal/shared
          deny:
            - {pkg: github.com/remora-ray/remora/internal, desc: see internal/README.md}
        preflight:
          files: ["**/internal/user/preflight/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/remora-ray/remora/internal/controller/raycluster/plan
            - github.com/remora-ray/remora/internal/controller/rayjob/plan
            - github.com/remora-ray/remora/internal/controller/rayservice/plan
            - github.com/remora-ray/remora/internal/controller/raycronjob/plan
            - github.com/remora-ray/remora/internal/model
            - github.com/remora-ray/remora/internal/shared
          deny:
            - {pkg: github.com/remora-ray/remora/internal, desc: see internal/README.md}
            - {pkg: github.com/spf13/cobra, desc: commands belong in internal/plugin}
            - {pkg: k8s.io/cli-runtime, desc: commands belong in internal/plugin}
        # Controllers meet only through API objects.
        raycluster:
          files: ["**/internal/controller/raycluster/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/remora-ray/remora/internal/controller/raycluster/plan
            - github.com/remora-ray/remora/internal/controller/kube
            - github.com/remora-ray/remora/internal/controller/raywatch
            - github.com/remora-ray/remora/internal/model
            - github.com/remora-ray/remora/internal/shared
          deny:
            - {pkg: github.com/remora-ray/remora/internal, desc: see internal/README.md}
        rayjob:
          files: ["**/internal/controller/rayjob/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/remora-ray/remora/internal/controller/rayjob/plan
            - github.com/remora-ray/remora/internal/controller/kube
            - github.com/remora-ray/remora/internal/controller/raywatch
            - github.com/remora-ray/remora/internal/model
            - github.com/remora-ray/remora/internal/shared
          deny:
            - {pkg: github.com/remora-ray/remora/internal, desc: see internal/README.md}
        rayservice:
          files: ["**/internal/controller/rayservice/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/remora-ray/remora/internal/controller/rayservice/plan
            - github.com/remora-ray/remora/internal/controller/kube
            - github.com/remora-ray/remora/internal/controller/raywatch
            - github.com/remora-ray/remora/internal/model
            - github.com/remora-ray/remora/internal/shared
          deny:
            - {pkg: github.com/remora-ray/remora/internal, desc: see internal/README.md}
        raycronjob:
          files: ["**/internal/controller/raycronjob/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/remora-ray/remora/internal/controller/raycronjob/plan
            - github.com/remora-ray/remora/internal/controller/kube
            - github.com/remora-ray/remora/internal/controller/raywatch
            - github.com/remora-ray/remora/internal/model
            - github.com/remora-ray/remora/internal/shared
          deny:
            - {pkg: github.com/remora-ray/remora/internal, desc: see internal/README.md}
        rayclusterpool:
          files: ["**/internal/controller/rayclusterpool/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/remora-ray/remora/internal/controller/rayclusterpool/plan
            - github.com/remora-ray/remora/internal/controller/kube
            - github.com/remora-ray/remora/internal/controller/raywatch
            - github.com/remora-ray/remora/internal/model
            - github.com/remora-ray/remora/internal/shared
          deny:
            - {pkg: github.com/remora-ray/remora/internal, desc: see internal/README.md}
        controller-support:
          files: ["**/internal/controller/{kube,metrics,raywatch,webhook}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/remora-ray/remora/internal/controller/kube
            - github.com/remora-ray/remora/internal/model
            - github.com/remora-ray/remora/internal/shared
          deny:
            - {pkg: github.com/remora-ray/remora/internal, desc: see internal/README.md}
        pure:
          files: ["**/internal/controller/*/plan/**", "**/internal/model/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/remora-ray/remora/internal/model
            - github.com/remora-ray/remora/internal/shared/podcert
            - github.com/remora-ray/remora/internal/shared/quarantine
            - github.com/remora-ray/remora/internal/shared/ray$
          deny:
            - {pkg: github.com/remora-ray/remora/internal, desc: see internal/README.md}
            - {pkg: k8s.io/client-go, desc: pure code has no client}
            - {pkg: sigs.k8s.io/controller-runtime, desc: pure code has no client}
            - {pkg: context, desc: pure code does no I/O}
            - {pkg: net/http, desc: pure code does no I/O}
            - {pkg: os, desc: pure code does no I/O}
            - {pkg: crypto/rand, desc: pure code takes randomness as an argument}
            - {pkg: math/rand, desc: pure code takes randomness as an argument}
            - {pkg: github.com/google/uuid, desc: pure code takes randomness as an argument}
            - {pkg: k8s.io/apimachinery/pkg/util/rand, desc: pure code takes randomness as an argument}
            - {pkg: k8s.io/apimachinery/pkg/util/uuid, desc: pure code takes randomness as an argument}
        shared:
          files: ["**/internal/shared/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/remora-ray/remora/internal/shared
          deny:
            - {pkg: github.com/remora-ray/remora/internal, desc: see internal/README.md}
        without-kubernetes:
          files: ["**/cmd/submitter/**", "**/internal/submitter/**", "**/internal/shared/{podcert,ray,sleep}/**"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/coder/websocket
            - github.com/google/go-cmp
            - github.com/remora-ray/remora/internal/shared/podcert
            - github.com/remora-ray/remora/internal/shared/ray
            - github.com/remora-ray/remora/internal/shared/sleep
            - github.com/remora-ray/remora/internal/submitter
            - pgregory.net/rapid
        api:
          files: ["**/api/{ray,remora}/**", "!$test"]
          list-mode: strict
          allow: [$gostd, k8s.io/api/, k8s.io/apimachinery/, github.com/remora-ray/remora/api/ray/]

  exclusions:
    presets: [std-error-handling]
    rules:
      # These two leave the "pure code" patterns to the files of depguard's "pure" rule.
      - linters: [forbidigo]
        text: pure code
        path-except: ^internal/(model|controller/\w+/plan)/
      - linters: [forbidigo]
        text: pure code
        path: _test\.go$
      # A marker cannot be wrapped.
      - linters: [lll]
        source: ^\s*// \+kubebuilder
      # Tests and build tools have no untrusted input, and a table is long without being complex.
      - linters: [gosec]
        path: ^(hack|test)/|_test\.go$
      - linters: [funlen]
        path: _test\.go$
