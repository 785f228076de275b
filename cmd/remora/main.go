// Command remora is the operator. It runs in a pod, or anywhere with a KUBECONFIG.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	_ "time/tzdata" // RayCronJobs name time zones, and the image has no database of them.

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/remora-ray/remora/internal/operator"
)

func main() {
	settings, err := operator.Parse(os.Args[1:], os.Getenv, os.Stdout)
	if err == nil {
		err = operator.Run(signals.SetupSignalHandler(), settings)
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "remora:", err)
		os.Exit(1)
	}
}
