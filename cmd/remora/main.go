// Command remora is the operator. It runs in a pod, or anywhere with a KUBECONFIG.
package main

import (
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/remora-ray/remora/internal/operator"
)

func main() {
	os.Exit(operator.Main(signals.SetupSignalHandler(), os.Args[1:], os.Stdout, os.Stderr))
}
