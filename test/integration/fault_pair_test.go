package integration

import (
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/remora-ray/remora/test/harness"
)

const leaseName = "ray-operator-leader"

// replica is one of two operators under a Lease.
type replica struct {
	*Operator
	proxy *apiProxy
}

// operatorPair is a leader and a standby, each behind a proxy of its own.
type operatorPair struct {
	env      *Env
	replicas [2]replica
}

// newOperatorPair starts nothing yet. Their Lease is in the test's namespace.
func newOperatorPair(env *Env, podCreated func()) *operatorPair {
	env.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: election, labels: {%[3]s: "yes"}}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: election, labels: {%[3]s: "yes"}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: election}
subjects: [{kind: ServiceAccount, name: %[1]s, namespace: %[2]s}]
`, harness.ReleaseName, harness.ReleaseNamespace, labelForeign))
	env.Eventually("the Role to take effect", func() error {
		_, err := env.Kubectl("auth", "can-i", "create", "leases.coordination.k8s.io",
			"--as=system:serviceaccount:"+harness.ReleaseNamespace+":"+harness.ReleaseName)
		return err
	})
	p := &operatorPair{env: env}
	for i := range p.replicas {
		p.replicas[i].proxy = startAPIProxy(env, podCreated)
	}
	return p
}

func (p *operatorPair) start(i int, settings ...string) {
	r := &p.replicas[i]
	r.Operator = p.env.StartOperator(append(settings,
		"--enable-leader-election=true", "--leader-election-namespace="+p.env.Name,
		"KUBECONFIG="+r.proxy.kubeconfig)...)
	p.env.T.Cleanup(func() { r.reap() })
}

// reap reports whether the operator is down. Here it may end by itself, as it does without its Lease.
func (r replica) reap() bool {
	select {
	case <-r.exited:
		r.process = nil
		return true
	default:
		return false
	}
}

// restartExited restarts each operator that has exited, as the kubelet would.
func (p *operatorPair) restartExited() {
	for _, r := range p.replicas {
		if r.reap() {
			r.Start()
		}
	}
}

// roles takes the replica that wrote the Lease last for the leader.
func (p *operatorPair) roles() (leader, standby replica) {
	var renewed [2]time.Time
	for i, r := range p.replicas {
		r.proxy.locked(func() { renewed[i] = r.proxy.renewedAt })
	}
	if renewed[1].After(renewed[0]) {
		return p.replicas[1], p.replicas[0]
	}
	return p.replicas[0], p.replicas[1]
}

func (p *operatorPair) writes() (all []string) {
	for _, r := range p.replicas {
		r.proxy.locked(func() { all = slices.Concat(all, r.proxy.writes) })
	}
	return all
}

func (p *operatorPair) holder() string {
	lease, err := harness.TryGet[coordinationv1.Lease](p.env.Namespace, leaseName)
	if err != nil || lease.Spec.HolderIdentity == nil {
		return ""
	}
	return *lease.Spec.HolderIdentity
}

func (p *operatorPair) awaitLeaderOtherThan(former string) {
	p.env.T.Helper()
	p.env.Eventually("a new leader", func() error {
		if holder := p.holder(); holder == "" || holder == former {
			return errors.New("there is none")
		}
		return nil
	})
}
