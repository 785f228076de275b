// What the server sends, from the Go types of the same names. Times are RFC 3339.

/** @typedef {"cluster" | "job" | "service" | "cronjob"} Kind */
/** @typedef {"healthy" | "busy" | "stuck" | "failed" | "done" | "paused"} Health */
/** @typedef {{kind: Kind, namespace: string, name: string}} Ref */
/** @typedef {{state: string, health: Health}} Status */
/** @typedef {{cpu: number, memory: number, gpu: number}} Resources */
/** @typedef {Ref & Status & Resources & {uid: string, created: string, cause: string, owner?: Ref}} Row */

/**
 * @typedef {object} Session
 * @property {string} context
 * @property {boolean} onlyNamespace
 * @property {string} namespace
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
 */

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

// The rest is the page's own.

/** @typedef {{signal: AbortSignal, repaint: () => void}} Visit the signal ends when the page is left */
/** @typedef {{title: string, view: () => import("./dom.js").Child}} Page */

export {};
