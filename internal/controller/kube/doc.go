// Package kube is how controllers reach the API server: it reads objects, carries out planned writes,
// and wraps each controller's reconcile function.
//
// A controller starts at Reconciler (reconcile.go), reads with Get and Find (read.go), and writes through
// Writer (writer.go): write.go and batch.go change children, and owner.go the reconciled object itself.
// Behind these, each mechanism has its own file:
//
//   - stalecache.go postpones a reconcile until the cache shows the writes of the one before.
//   - newleader.go does the same for the writes of the previous leader.
//   - retry.go spaces out reconciles that fail.
//   - backoff.go spaces out writes that succeed, but that a webhook or another controller undoes.
//   - pacer.go gathers the events of many worker pods into one reconcile.
//   - confirm.go checks an owner with the API server before a write that cannot be undone.
//   - hold.go holds back what would end running pods, until flush.go has had the history server store their logs.
//   - mutatedpods.go deletes pods from which admission has removed the operator's labels.
//   - recorded.go restores the spec fields that clients with KubeRay's types drop.
//   - unreadable.go handles Ray objects that cannot be decoded.
//   - selector.go says which objects are cached, podindex.go finds a cluster's pods among them, and
//     lazywatch.go starts a watch on first use.
package kube
