// What the server sends, from the Go types of the same names. Times are RFC 3339.

/** @typedef {"cluster" | "job" | "service" | "cronjob" | "pool"} Kind */
/** @typedef {"healthy" | "busy" | "stuck" | "failed" | "done" | "paused"} Health */
/** @typedef {{kind: Kind, namespace: string, name: string}} Ref */
/** @typedef {{state: string, health: Health}} Status */
/** @typedef {{cpu: number, memory: number, gpu: number}} Resources */
/** @typedef {{uid: string, created: string, cause: string, owner?: Ref, submittedBy?: string}} Origin */
/** @typedef {Ref & Status & Resources & Origin} Row */

/**
 * @typedef {object} Session
 * @property {string} context
 * @property {boolean} onlyNamespace
 * @property {string} namespace
 * @property {string} [scope]
 * @property {{rayVersion: string, image: string, cpu: string, memory: string}} defaults
 */

/** @typedef {{message: string, stale: boolean, missing: boolean}} Problem */
/** @typedef {{session?: Session, rows: Row[], gone: Ref[], problems: Problem[], loaded: boolean}} FleetUpdate */

/**
 * @template T
 * @typedef {{items: T[], total: number, loaded: boolean, problem?: string}} Listing
 */

/** @typedef {{label: string, text?: string, time?: string, link?: Ref, code?: boolean}} Fact */
/** @typedef {{name: string, refusal?: string}} Button */
/** @typedef {{type: string, status: string, reason: string, message: string, lastTransitionTime: string}} Condition */
/** @typedef {{warning: boolean, reason: string, message: string, count: number, time: string}} EventRow */

/**
 * @typedef {object} Detail
 * @property {string} [noDashboards]
 * @property {Row} row
 * @property {string} advice
 * @property {string[]} [warnings]
 * @property {Fact[]} [facts]
 * @property {Condition[]} [conditions]
 * @property {Button[]} actions
 * @property {Listing<EventRow>} events
 * @property {string} yaml
 * @property {ClusterDetail} [cluster]
 * @property {Attempt[]} [attempts]
 * @property {ServiceDetail} [service]
 * @property {Listing<Row>} [jobs]
 * @property {PoolDetail} [pool]
 */

/** @typedef {{clusters: Listing<Row>, queue: Listing<Row & {place: number, priority?: string}>}} PoolDetail */

/** @typedef {{detail?: Detail, problem?: string}} DetailUpdate neither means that there is no such object */

/**
 * @typedef {object} ClusterDetail
 * @property {Group[]} groups
 * @property {Listing<Pod>} pods
 * @property {boolean} autoscaled
 * @property {boolean} requeues
 * @property {Rollout} rollout
 */

/**
 * @typedef {object} Group
 * @property {string} name
 * @property {boolean} head
 * @property {number} replicas
 * @property {number} min
 * @property {number} [max]
 * @property {number} desired
 * @property {number} ready
 * @property {number} outdated
 * @property {number} draining
 * @property {Resources} each
 */

/** @typedef {Status & {strategy: string, message: string, pods: number, outdated: number}} Rollout */
/** @typedef {Status & {name: string, trouble: string, node: string, restarts: number, created: string}} Pod */

/** @typedef {{name: "waiting" | "queued" | "suspended" | "starting" | "running", start: string, end?: string}} Phase */
/** @typedef {Status & {number: number, phases: Phase[], message: string, exitCode?: number, logTail: string}} Attempt */

/** @typedef {Status & {name: string, message: string, deployments?: Application[]}} Application */
/** @typedef {{cluster: Ref, traffic: number, capacity?: number, applications: Application[]}} ServiceCluster */
/** @typedef {Status & {steps: string[], step: number}} Upgrade */
/** @typedef {{active?: ServiceCluster, pending?: ServiceCluster, upgrade?: Upgrade}} ServiceDetail */

// History. What is not the console's own is as in package history.

/** @typedef {Ref & Status & {id: string, cause: string, created: string, ended?: string, gone: boolean}} RunRow */
/** @typedef {{runs: RunRow[], more: boolean, noServer: boolean, narrowed?: string}} RunList */

/**
 * @typedef {object} RunDetail
 * @property {RunRow} row
 * @property {Record<string, string>} [labels]
 * @property {boolean} imported
 * @property {RunAttempt[]} attempts
 * @property {RunEvent[]} [events]
 * @property {string} spec
 */

/**
 * @typedef {object} RunAttempt
 * @property {number} number
 * @property {string} state
 * @property {Health} health
 * @property {string} [cluster]
 * @property {boolean} [shared]
 * @property {string} [jobId]
 * @property {string} [started]
 * @property {string} [ended]
 * @property {string} [reason]
 * @property {string} [message]
 * @property {number} [exitCode]
 * @property {string} [logTail]
 * @property {{pods?: RunPod[], events?: RunEvent[], submissions?: Submission[]}} seen
 */

/**
 * @typedef {object} RunPod
 * @property {string} name
 * @property {string} [group]
 * @property {boolean} [head]
 * @property {string} [host]
 * @property {string} [started]
 * @property {string} [ended]
 * @property {string} [cause]
 * @property {string} [unread]
 */

/** @typedef {Partial<EventRow> & {uid: string, object: string, reason: string, time: string}} RunEvent */
/** @typedef {{id: string, log: string, entrypoint?: string, status?: string, message?: string}} Submission */
/** @typedef {{path: string, size: number, driver?: boolean}} LogFile */
/** @typedef {{attempt: number, path: string, line: number, text: string}} Match */
/** @typedef {{matches: Match[], more?: boolean, gaps?: number}} Matches */
/** @typedef {{old?: number, new?: number, text: string}} DiffLine */

/** @typedef {{finished: number, failed: number, cutOff: number, unfinished: number}} Counts */
/** @typedef {{start: string, stepSeconds: number, running: number[], failed: number[]}} Timeline */
/** @typedef {{id: string, state: string, cause?: string}} RayPart */

/**
 * @typedef {object} Tasks
 * @property {number} attempt
 * @property {string[]} [notes]
 * @property {Counts} total
 * @property {(Counts & {name: string, totalSeconds: number, meanSeconds: number, maxSeconds: number})[]} [functions]
 * @property {{function: string, task: string, try: number, time?: string, type?: string, exception?: string}[]} [failures]
 * @property {Timeline} [timeline]
 * @property {(RayPart & {class: string, name?: string, restarts?: number, failed?: boolean})[]} [actors]
 * @property {number} [actorCount]
 * @property {(RayPart & {pod?: string})[]} [nodes]
 */

// The rest is the page's own.

/** @typedef {{signal: AbortSignal, repaint: () => void}} Visit the signal ends when the page is left */
/** @typedef {{title: string, view: () => import("./dom.js").Child}} Page */

export {};
