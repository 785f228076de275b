// Command bench measures any ray.io/v1 operator from the outside, against a real control plane, and
// remora-server too. It stands in for the kubelets and for Ray, and prints one "name value" line for
// each figure. It runs on the network of hack/cluster's node, where hack/bench starts it.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	clientlog "sigs.k8s.io/controller-runtime/pkg/log"
)

var scenarios = map[string]func(*benchEnv){
	"burst":        func(e *benchEnv) { burst(e, 50, 40) },
	"burst-x10":    func(e *benchEnv) { burst(e, 500, 40) },
	"wide":         func(e *benchEnv) { burst(e, 1, 2_000) },
	"wide-x10":     func(e *benchEnv) { burst(e, 1, 20_000) },
	"idle":         func(e *benchEnv) { idle(e, 200) },
	"idle-x10":     func(e *benchEnv) { idle(e, 2_000) },
	"burst-spread": func(e *benchEnv) { burst(e.spread(), 500, 40) },
	"idle-spread":  func(e *benchEnv) { idle(e.spread(), 2_000) },
	"bystander":    bystander,
	"deaf":         deaf,
	"crowd":        crowd,
	"secrets":      secrets,
	"failover":     failover,
	"job":          realJob,
	"pool":         warmPool,

	"history-tasks": historyTasks,
	"history-nodes": historyNodes,
	"history-job":   historyJob,
	"console":       sharedConsole,
}

func main() {
	log.SetFlags(0)
	clientlog.SetLogger(logr.Discard()) // Its client prints a stack trace if it has none.
	if len(os.Args) < 4 || scenarios[os.Args[1]] == nil {
		log.Fatalf("usage: bench %s PLOT.svg OPERATOR [ARG...]", strings.Join(slices.Sorted(maps.Keys(scenarios)), "|"))
	}
	e := newBenchEnv(os.Args[3:], os.Args[2])
	scenarios[os.Args[1]](e)
}

// sized returns the full size, or with QUICK set one that only shows that a scenario works.
func sized[T any](full, quick T) T {
	if os.Getenv("QUICK") != "" {
		return quick
	}
	return full
}

func report(name string, value float64) { fmt.Printf("%s %.2f\n", name, value) }

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// check ends the run, as a figure measured past an error would mean nothing.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func await(what string, done func() bool) {
	for deadline := time.Now().Add(15 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			log.Fatalf("gave up waiting for %s", what)
		}
	}
}

// eventually ends the run with the last error, unless there is none within a minute.
func eventually(try func() error) {
	deadline := time.Now().Add(time.Minute)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			log.Fatal(err)
		}
		time.Sleep(500 * time.Millisecond)
	}
}

// parallel keeps 16 calls in flight.
func parallel(n int, do func(int)) {
	var group sync.WaitGroup
	slots := make(chan struct{}, 16)
	for i := range n {
		slots <- struct{}{}
		group.Go(func() {
			do(i)
			<-slots
		})
	}
	group.Wait()
}
