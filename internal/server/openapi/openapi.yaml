openapi: 3.0.3
info:
  title: Remora
  version: v1
  description: >-
    Ray on Kubernetes. Each request takes a Kubernetes token, and is decided by its user's own rights.
    A failure is a Kubernetes Status. A reply that breaks off ends with an error of the connection.
security: [{token: []}]
tags:
  - {name: objects, description: "Passed to the API server as the caller. They include KubeRay's v2 routes."}
  - {name: verbs, description: What kubectl ray does.}
  - {name: history, description: "Runs, also of objects that are gone."}
  - {name: ray, description: "Ray's own Jobs API, with the cluster's token added."}
  - {name: usage, description: Who held which resources.}
  - {name: discovery, description: What clients read first.}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: A token that the API server accepts.}
  parameters:
    namespace: {name: namespace, in: path, required: true, schema: &string {type: string}}
    name: {name: name, in: path, required: true, schema: *string}
    resource:
      {name: resource, in: path, required: true,
       schema: {type: string, enum: [rayclusters, rayjobs, rayservices, raycronjobs]}}
    run: {name: id, in: path, required: true, schema: *string, description: "A run's whole ID."}
    cluster: {name: cluster, in: path, required: true, schema: *string, description: "A RayCluster's name."}
    job: {name: job, in: path, required: true, schema: *string, description: "Ray's submission ID."}
    attempt:
      {name: attempt, in: query, schema: &count {type: integer, format: int32, minimum: 1},
       description: Takes only this attempt.}
  responses:
    Failure:
      description: Why the request failed.
      content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
    Object:
      description: The object.
      content: {application/json: {schema: &object {$ref: "#/components/schemas/Object"}}}
    Log:
      description: "A log. A line `[remora: ...]` is the server's own, such as for a gap or a new attempt."
      content: {text/plain: {schema: *string}}
    Ray:
      description: "Ray's reply, as its [Jobs API](https://docs.ray.io/en/latest/cluster/running-applications/job-submission/rest.html) has it."
      content: &anything {"*/*": {}}
  schemas:
    Status:
      type: object
      required: [kind, message, code]
      properties:
        kind: {type: string, enum: [Status]}
        message: *string
        reason: *string
        code: &integer {type: integer}
        details: &open {type: object, additionalProperties: true}
    Object:
      type: object
      description: A Kubernetes object, or a list of them. The paths below /openapi/v3 have each kind's schema.
      additionalProperties: true
      required: [apiVersion, kind]
      properties: {apiVersion: *string, kind: *string, metadata: *open, spec: *open}
    User:
      type: object
      required: [username]
      properties: {username: *string, groups: &strings {type: array, items: *string}}
    Cause:
      type: object
      required: [kind, namespace, name, uid, state, health]
      properties:
        kind: *string
        namespace: *string
        name: *string
        uid: *string
        state: {type: string, description: "One word, such as Starting or Running."}
        health: {type: string, enum: [healthy, busy, stuck, failed, done, paused]}
        cause: {type: string, description: "The first thing that holds it up, or why it failed."}
        earlier: {type: string, description: A kill for memory that may have led to the cause.}
        advice: {type: string, description: What to try.}
        gaps: {<<: *strings, description: What the caller could not read.}

    Runs:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Run"}}
        more: &more {type: boolean, description: A limit left some out.}
    Run:
      type: object
      description: The life of one RayJob, RayService or RayCluster. A list leaves out spec, annotations and events.
      required: &runRequired [id, kind, namespace, name, created, result]
      properties: &run
        id: {type: string, description: "The object's UID."}
        kind: &runKind {type: string, enum: [RayJob, RayCluster, RayService]}
        namespace: *string
        name: *string
        labels: &stringMap {type: object, additionalProperties: *string}
        annotations: *stringMap
        submittedBy: *string
        outputFolder: *string
        created: &time {type: string, format: date-time}
        ended: *time
        result: &result {type: string, enum: [Running, Succeeded, Failed, Stopped, Suspended, Deleted, Unknown]}
        cause: *string
        gone: {type: boolean, description: The object no longer exists.}
        imported: {type: boolean, description: "It comes from KubeRay's archive."}
        attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
        spec: {<<: *open, description: "The object's last spec, with secrets masked."}
        events: &events {type: array, items: {$ref: "#/components/schemas/Event"}}
    RunDetail:
      type: object
      required: *runRequired
      properties:
        <<: *run
        clusters:
          type: array
          items:
            type: object
            required: [attempt]
            properties:
              attempt: *integer
              pods: {type: array, items: {$ref: "#/components/schemas/Pod"}}
              events: *events
              submissions: {type: array, items: {$ref: "#/components/schemas/Submission"}}
    Attempt:
      type: object
      required: [number, result]
      properties:
        {number: *integer, cluster: *string, record: *string, shared: &boolean {type: boolean}, jobId: *string,
         started: *time, ended: *time, result: *result, reason: *string, message: *string, exitCode: *integer,
         logTail: *string}
    Event:
      type: object
      required: [uid, time, object, reason, message]
      properties:
        {uid: *string, time: *time, object: *string, warning: *boolean, reason: *string, message: *string,
         count: *integer}
    Pod:
      type: object
      required: [folder, name]
      properties:
        {folder: *string, name: *string, group: *string, head: *boolean, host: *string, started: *time, ended: *time,
         cause: *string, flushed: *boolean, unread: *string}
    Submission:
      type: object
      required: [id, log]
      properties:
        {id: *string, log: *string, entrypoint: *string, status: *string, message: *string, exitCode: *integer,
         started: *time, ended: *time}
    Files:
      type: object
      required: [items]
      properties:
        more: *more
        items:
          type: array
          items:
            type: object
            required: [attempt, path, size]
            properties:
              attempt: *integer
              path: *string
              size: &long {type: integer, format: int64}
              driver: {type: boolean, description: "It is the log of the attempt's own job."}
              whole: {type: boolean, description: "It has ended, and has no gap."}
    Matches:
      type: object
      required: [matches]
      properties:
        more: *more
        gaps: *integer
        matches:
          type: array
          items:
            type: object
            required: [attempt, path, line, text]
            properties: {attempt: *integer, path: *string, line: *long, text: *string}
    Outputs:
      type: object
      required: [attempt, files]
      properties:
        attempt: *integer
        running: {type: boolean, description: Its files are yet to be copied.}
        missing: *strings
        caveat: *string
        files:
          type: array
          items:
            {type: object, required: [path, size, sha256], properties: {path: *string, size: *long, sha256: *string}}
    TaskSummaries:
      type: object
      required: [items]
      properties: {more: *more, items: {type: array, items: {$ref: "#/components/schemas/Tasks"}}}
    Tasks:
      type: object
      required: [attempt, total]
      properties:
        attempt: *integer
        notes: *strings
        total:
          type: object
          required: [finished, failed, cutOff, unfinished]
          properties: &counts {finished: *integer, failed: *integer, cutOff: *integer, unfinished: *integer}
        functions:
          type: array
          items:
            type: object
            required: [name, finished, failed, cutOff, unfinished, totalSeconds, meanSeconds, maxSeconds]
            properties:
              {<<: *counts, name: *string, totalSeconds: &number {type: number}, meanSeconds: *number,
               maxSeconds: *number}
        failures:
          type: array
          items:
            type: object
            required: [function, task, try]
            properties:
              {function: *string, task: *string, try: *integer, time: *time, type: *string, exception: *string}
        timeline:
          type: object
          required: [start, stepSeconds, running, finished, failed]
          properties:
            {start: *time, stepSeconds: *number, running: {type: array, items: *number},
             finished: &integers {type: array, items: *integer}, failed: *integers}
        actorCount: *integer
        actors:
          type: array
          items:
            type: object
            required: [id, class, state]
            properties:
              {id: *string, class: *string, name: *string, state: *string, restarts: *integer, failed: *boolean,
               cause: *string}
        nodes:
          type: array
          items:
            {type: object, required: [id, state], properties: {id: *string, pod: *string, state: *string, cause: *string}}

    Hours:
      type: object
      required: [cpuHours, memoryGiBHours, gpuHours]
      properties: &hours {cpuHours: *number, memoryGiBHours: *number, gpuHours: *number, cost: *number}
    Sum:
      type: object
      description: All hours, those of clusters without work, and those of a pool's clusters that no job had claimed.
      required: [cpuHours, memoryGiBHours, gpuHours, idle, warm]
      properties: &sum {<<: *hours, idle: &someHours {$ref: "#/components/schemas/Hours"}, warm: *someHours}
    Usage:
      type: object
      required: [from, to, by, rows, total]
      properties:
        from: *time
        to: *time
        by: *strings
        currency: *string
        total: &someSum {$ref: "#/components/schemas/Sum"}
        starts: {type: array, items: *time}
        series: {type: array, items: *someSum}
        notes: {<<: *strings, description: What the figures lack.}
        rows:
          type: array
          items:
            type: object
            required: [keys, cpuHours, memoryGiBHours, gpuHours, idle, warm]
            properties: {<<: *sum, keys: *stringMap, runID: *string, series: {type: array, items: *someHours}}

paths:
  /apis/ray.io/v1/{resource}:
    parameters: [&resource {$ref: "#/components/parameters/resource"}]
    get: &list
      tags: [objects]
      summary: List or watch
      description: Kubernetes' other parameters work too. A watch ends once its right is withdrawn.
      parameters:
        - &labels {name: labelSelector, in: query, schema: *string}
        - &fields {name: fieldSelector, in: query, schema: *string}
        - {name: limit, in: query, schema: *integer}
        - {name: continue, in: query, schema: *string}
        - {name: resourceVersion, in: query, schema: *string}
        - {name: watch, in: query, schema: *boolean}
      responses:
        "200":
          description: A list, or for a watch one event on each line.
          content: {application/json: {schema: *open}}
        default: &failure {$ref: "#/components/responses/Failure"}
  /apis/ray.io/v1/namespaces/{namespace}/{resource}:
    parameters: [&namespace {$ref: "#/components/parameters/namespace"}, *resource]
    <<: &collection
      get: *list
      post:
        <<: &write
          tags: [objects]
          description: A group with the key computeTemplate is refused with 422.
          parameters:
            - &dryRun {name: dryRun, in: query, schema: {type: string, enum: [All]}}
            - {name: fieldManager, in: query, schema: *string}
            - {name: fieldValidation, in: query, schema: {type: string, enum: [Ignore, Warn, Strict]}}
          requestBody:
            required: true
            content: {application/json: {schema: *object}, application/yaml: {schema: *object}}
          responses: &objectReplies {2XX: &objectReply {$ref: "#/components/responses/Object"}, default: *failure}
        summary: Create
      delete:
        {tags: [objects], summary: Delete all that match, parameters: [*labels, *fields, *dryRun],
         responses: *objectReplies}
  /apis/ray.io/v1/namespaces/{namespace}/{resource}/{name}:
    parameters: [*namespace, *resource, &name {$ref: "#/components/parameters/name"}]
    <<: &edits
      get: {tags: [objects], summary: Read, responses: *objectReplies}
      put: {<<: *write, summary: Replace}
      patch:
        <<: *write
        summary: Patch, or apply
        requestBody:
          required: true
          content:
            application/merge-patch+json: {schema: *open}
            application/json-patch+json: {schema: {type: array, items: *open}}
            application/apply-patch+yaml: {schema: *object}
    delete: &delete {tags: [objects], summary: Delete, parameters: [*dryRun], responses: *objectReplies}
  /apis/ray.io/v1/namespaces/{namespace}/{resource}/{name}/status:
    {<<: *edits, parameters: [*namespace, *resource, *name]}
  /apis/remora.ray.io/v1alpha1/rayclusterpools: {get: *list}
  /apis/remora.ray.io/v1alpha1/namespaces/{namespace}/rayclusterpools: {<<: *collection, parameters: [*namespace]}
  /apis/remora.ray.io/v1alpha1/namespaces/{namespace}/rayclusterpools/{name}:
    {<<: *edits, delete: *delete, parameters: [*namespace, *name]}
  /apis/remora.ray.io/v1alpha1/namespaces/{namespace}/rayclusterpools/{name}/status:
    {<<: *edits, parameters: [*namespace, *name]}
  /apis/events.k8s.io/v1/namespaces/{namespace}/events:
    parameters: [*namespace]
    get: {<<: *list, summary: List or watch the events about objects of ray.io/v1}
  /apis/v1/{path}:
    parameters: [&path {name: path, in: path, required: true, schema: *string, description: It may have slashes.}]
    get: &leftOut {tags: [objects], deprecated: true, summary: "KubeRay's v1 is left out", responses: {"410": *failure}}
    post: *leftOut
    put: *leftOut
    delete: *leftOut

  /remora/v1/whoami:
    get:
      tags: [verbs]
      operationId: whoami
      summary: Say whom Kubernetes takes the caller for
      responses:
        "200": {description: The caller., content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
        default: *failure
  /remora/v1/namespaces/{namespace}/{resource}/{name}/cause:
    parameters:
      - *namespace
      - {name: resource, in: path, required: true,
         schema: {type: string, enum: [rayclusters, rayjobs, rayservices, raycronjobs, rayclusterpools]}}
      - *name
    get:
      tags: [verbs]
      operationId: getCause
      summary: Say how an object is doing, and why it is stuck
      responses:
        "200": {description: Its state., content: {application/json: {schema: {$ref: "#/components/schemas/Cause"}}}}
        default: *failure
  /remora/v1/namespaces/{namespace}/rayjobs/{name}/log:
    parameters: [*namespace, *name]
    get:
      tags: [verbs]
      operationId: getJobLog
      summary: Read a job's log, also once the RayJob is gone
      parameters:
        - &attempt {$ref: "#/components/parameters/attempt"}
        - {name: follow, in: query, schema: *boolean, description: "Goes on until the job ends. Not with attempt."}
      responses: &logReplies {"200": {$ref: "#/components/responses/Log"}, default: *failure}
  /remora/v1/namespaces/{namespace}/rayjobs/{name}/stop:
    parameters: [*namespace, *name]
    post:
      tags: [verbs]
      operationId: stopJob
      summary: Stop a job
      responses: {"202": {description: It ends a little later.}, "409": *failure, default: *failure}
  /remora/v1/namespaces/{namespace}/submissions:
    parameters: [*namespace]
    post:
      tags: [verbs]
      operationId: submitFolder
      summary: Store a folder, and create a RayJob that runs in it
      requestBody:
        required: true
        description: At most 32 MiB, with either zip or file.
        content:
          multipart/form-data:
            schema:
              type: object
              required: [job]
              properties:
                job: {type: string, description: A RayJob in JSON or YAML.}
                zip: {<<: &binary {type: string, format: binary}, description: "The folder's files, at the top."}
                file: {type: array, items: *binary, description: Each has its path in the folder as its file name.}
      responses: {"201": *objectReply, default: *failure}

  /remora/v1/runs:
    get: &runs
      tags: [history]
      operationId: listAllRuns
      summary: List the runs that the caller may, newest first
      parameters:
        - {name: kind, in: query, schema: *runKind}
        - {name: name, in: query, schema: *string}
        - {name: id, in: query, schema: *string, description: "A run's ID, or its start."}
        - &selector {name: selector, in: query, schema: *string, description: A label selector.}
        - {name: result, in: query, schema: *result}
        - {name: submittedBy, in: query, schema: *string}
        - {name: since, in: query, schema: *time, description: Some of its life lies after this.}
        - {name: until, in: query, schema: *time, description: Some of its life lies before this.}
        - {name: limit, in: query, schema: {<<: *count, maximum: 1000, default: 100}}
      responses:
        "200": {description: The runs., content: {application/json: {schema: {$ref: "#/components/schemas/Runs"}}}}
        default: *failure
  /remora/v1/namespaces/{namespace}/runs: {parameters: [*namespace], get: {<<: *runs, operationId: listRuns}}
  /remora/v1/namespaces/{namespace}/runs/{id}:
    parameters: &ofRun [*namespace, {$ref: "#/components/parameters/run"}, *attempt]
    get:
      tags: [history]
      operationId: getRun
      summary: Read a run with its spec, pods and events
      responses:
        "200": {description: The run., content: {application/json: {schema: {$ref: "#/components/schemas/RunDetail"}}}}
        default: *failure
  /remora/v1/namespaces/{namespace}/runs/{id}/files:
    parameters: *ofRun
    get:
      tags: [history]
      operationId: listRunFiles
      summary: List a run's log files
      responses:
        "200": {description: The files., content: {application/json: {schema: {$ref: "#/components/schemas/Files"}}}}
        default: *failure
  /remora/v1/namespaces/{namespace}/runs/{id}/log:
    parameters: *ofRun
    get:
      tags: [history]
      operationId: getRunLog
      summary: Read one log as far as it is recorded, by default the last attempt's driver's
      parameters:
        - {name: path, in: query, schema: *string, description: That of one of its files.}
        - {name: tailBytes, in: query, schema: *count, description: Leaves out all but about this much.}
      responses: *logReplies
  /remora/v1/namespaces/{namespace}/runs/{id}/search:
    parameters: *ofRun
    get:
      tags: [history]
      operationId: searchRun
      summary: Find lines in a run's logs
      parameters:
        - {name: pattern, in: query, required: true, schema: *string}
        - {name: regexp, in: query, schema: *boolean, description: The pattern is one of RE2.}
        - {name: ignoreCase, in: query, schema: *boolean}
      responses:
        "200": {description: The lines., content: {application/json: {schema: {$ref: "#/components/schemas/Matches"}}}}
        default: *failure
  /remora/v1/namespaces/{namespace}/runs/{id}/tasks:
    parameters: *ofRun
    get:
      tags: [history]
      operationId: getRunTasks
      summary: Sum up the tasks of each attempt
      responses:
        "200":
          {description: The sums., content: {application/json: {schema: {$ref: "#/components/schemas/TaskSummaries"}}}}
        default: *failure
  /remora/v1/namespaces/{namespace}/runs/{id}/trace:
    parameters: *ofRun
    get:
      tags: [history]
      operationId: getRunTrace
      summary: Read a run's tasks for Perfetto
      responses:
        {"200": {description: The Trace Event Format., content: {application/json: {schema: {}}}}, default: *failure}
  /remora/v1/namespaces/{namespace}/runs/{id}/download:
    parameters: *ofRun
    get:
      tags: [history]
      operationId: downloadRun
      summary: Download a run's description and all its logs
      responses: {"200": {description: A zip file., content: {application/zip: {schema: *binary}}}, default: *failure}
  /remora/v1/namespaces/{namespace}/runs/{id}/outputs:
    parameters: *ofRun
    get:
      tags: [history]
      operationId: listRunOutputs
      summary: List what is kept of a job's output folder, by default of the last attempt
      responses:
        "200": {description: The files., content: {application/json: {schema: {$ref: "#/components/schemas/Outputs"}}}}
        default: *failure
  /remora/v1/namespaces/{namespace}/runs/{id}/output:
    parameters: *ofRun
    get:
      tags: [history]
      operationId: getRunOutput
      summary: Download a file of a job's output folder
      parameters: [{name: path, in: query, required: true, schema: *string}]
      responses:
        {"200": {description: The file., content: &bytes {application/octet-stream: {schema: *binary}}}, default: *failure}

  /ray/{namespace}/{cluster}/api/version:
    parameters: &ofCluster [*namespace, &cluster {$ref: "#/components/parameters/cluster"}]
    get:
      <<: &toRay {tags: [ray], responses: {default: {$ref: "#/components/responses/Ray"}}}
      summary: Read Ray's version
  /ray/{namespace}/{cluster}/api/jobs/:
    parameters: *ofCluster
    get: {<<: *toRay, summary: List Ray's jobs}
    post: {<<: *toRay, summary: Submit a job, requestBody: {content: {application/json: {schema: *open}}}}
  /ray/{namespace}/{cluster}/api/jobs/{job}:
    parameters: &ofJob [*namespace, *cluster, {$ref: "#/components/parameters/job"}]
    get: {<<: *toRay, summary: Read a job}
    delete: {<<: *toRay, summary: Delete a job that has ended}
  /ray/{namespace}/{cluster}/api/jobs/{job}/stop: {parameters: *ofJob, post: {<<: *toRay, summary: Stop a job}}
  /ray/{namespace}/{cluster}/api/jobs/{job}/logs: {parameters: *ofJob, get: {<<: *toRay, summary: Read a job's log}}
  /ray/{namespace}/{cluster}/api/jobs/{job}/logs/tail:
    {parameters: *ofJob, get: {<<: *toRay, summary: Follow a job's log over a WebSocket}}
  /ray/{namespace}/{cluster}/api/packages/gcs/{package}:
    parameters: [*namespace, *cluster, {name: package, in: path, required: true, schema: *string}]
    get: {<<: *toRay, summary: Ask whether Ray has a package}
    put: {<<: *toRay, summary: Upload a package, requestBody: {content: *bytes}}
  /api/v1/namespaces/{namespace}/services/{service}/proxy/{path}:
    parameters:
      - *namespace
      - {name: service, in: path, required: true, schema: *string, description: "NAME or NAME:PORT."}
      - *path
    get: &toService {<<: *toRay, summary: "Call a Ray cluster's Service, as in KubeRay's v2"}
    delete: *toService
    post: &sendToService {<<: *toService, requestBody: {content: *anything}}
    put: *sendToService
    patch: *sendToService

  /remora/v1/usage:
    get:
      tags: [usage]
      operationId: getUsage
      summary: Sum up the hours for which pods held resources
      parameters:
        - {name: namespace, in: query, schema: *string, description: By default all that the caller may see.}
        - {name: from, in: query, schema: *string, description: "A time, a date, or an age such as 7d."}
        - {name: to, in: query, schema: *string, description: As from. A date includes its day.}
        - {name: month, in: query, schema: *string, description: "For from and to: this, last, or as in 2026-01."}
        - {name: by, in: query, schema: *strings, description: "namespace, user, pool, run or label:KEY."}
        - {name: user, in: query, schema: *string}
        - {name: pool, in: query, schema: *string}
        - *selector
        - {name: step, in: query, schema: {type: string, enum: [hour, day]}, description: Asks for a series too.}
        - {name: timeZone, in: query, schema: {type: string, default: UTC}}
        - {name: format, in: query, schema: {type: string, enum: [json, csv]}}
      responses:
        "200":
          description: The hours.
          content: {application/json: {schema: {$ref: "#/components/schemas/Usage"}}, text/csv: {schema: *string}}
        default: *failure
  /metrics:
    get:
      tags: [usage]
      summary: Read the usage of all namespaces, for Prometheus
      responses: {"200": {description: The metrics., content: {text/plain: {schema: *string}}}, default: *failure}

  /openapi.json:
    get:
      tags: [discovery]
      summary: Read this file
      responses: &documents
        {"200": {description: The document., content: {application/json: {schema: *open}}}, default: *failure}
  /version: &discovery {get: {tags: [discovery], summary: Read the API server's document, responses: *documents}}
  /version/: *discovery
  /api: *discovery
  /apis: *discovery
  /apis/: *discovery
  /apis/ray.io/v1: *discovery
  /apis/remora.ray.io/v1alpha1: *discovery
  /apis/events.k8s.io/v1: *discovery
  /openapi/v3: *discovery
  /openapi/v3/apis/ray.io/v1: *discovery
  /openapi/v3/apis/remora.ray.io/v1alpha1: *discovery
