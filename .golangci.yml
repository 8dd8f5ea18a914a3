version: "2"

run:
  build-tags: [real]
  timeout: 20m

formatters:
  enable: [gofmt]

linters:
  enable: [bodyclose, depguard, errorlint, misspell, modernize, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      ignore-rules: [cancelled]
    depguard:
      # Imports point down: cli, then what wires the wings, then a wing, then the base.
      rules:
        base:
          files:
            - "**/internal/{browser,clients,config,highlight,home,logfile,plain,proc,rpc,store,stored,suggest,toolschema,transport,version,watch}/**"
          deny:
            - &local {pkg: perch/internal/local, desc: only what wires the wings may import this one}
            - &host {pkg: perch/internal/host, desc: only what wires the wings may import this one}
            - &agent {pkg: perch/internal/agent, desc: only what wires the wings may import this one}
            - &repl {pkg: perch/internal/repl, desc: only what wires the wings may import this one}
            - &api {pkg: perch/internal/api, desc: imports point down}
            - &dashboard {pkg: perch/internal/dashboard, desc: imports point down}
            - &daemon {pkg: perch/internal/daemon, desc: imports point down}
            - &control {pkg: perch/internal/control, desc: imports point down}
            - &setupmcp {pkg: perch/internal/setupmcp, desc: imports point down}
            - &doctor {pkg: perch/internal/doctor, desc: imports point down}
            - &cli {pkg: perch/internal/cli$, desc: imports point down}
        local:
          files: ["**/internal/local/**"]
          deny: [*host, *agent, *repl, *api, *dashboard, *daemon, *control, *setupmcp, *doctor, *cli]
        host:
          files: ["**/internal/host/**"]
          deny: [*local, *agent, *repl, *api, *dashboard, *daemon, *control, *setupmcp, *doctor, *cli]
        agent:
          files: ["**/internal/agent/**"]
          deny: [*local, *host, *repl, *api, *dashboard, *daemon, *control, *setupmcp, *doctor, *cli]
        repl:
          files: ["**/internal/repl/**"]
          deny: [*local, *host, *agent, *api, *dashboard, *daemon, *control, *setupmcp, *doctor, *cli]
        api-and-dashboard:
          files: ["**/internal/{api,dashboard}/**"]
          deny: [*daemon, *control, *setupmcp, *doctor, *cli]
        terminal:
          files: ["**/internal/terminal/**"]
          deny: [*local, *host, *agent, *repl, *api, *dashboard, *daemon, *control, *setupmcp, *doctor, *cli]
        daemon:
          files: ["**/internal/daemon/**"]
          deny: [*control, *setupmcp, *doctor, *cli]
        control:
          files: ["**/internal/{control,setupmcp,doctor}/**"]
          deny: [*cli]
        product:
          files: ["**/cmd/**", "**/internal/**", "!**/internal/testkit/**", "!$test"]
          deny: [{pkg: perch/internal/testkit, desc: it is for tests and benchmarks}]
