package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// started numbers the operators, which all get ports of their own.
var started int

// operator is one process. Except for history, it is given only flags that KubeRay defined.
type operator struct {
	program
	probes string
}

// startOperator starts the only operator, and gives it the time to start its controllers.
func (e *benchEnv) startOperator(flags ...string) *operator {
	o := e.launch(append(flags, "--enable-leader-election=false")...)
	time.Sleep(3 * time.Second)
	return o
}

// launch returns once the operator says that it is ready.
func (e *benchEnv) launch(flags ...string) *operator {
	started++
	o := &operator{probes: fmt.Sprint("127.0.0.1:", 9000+started)}
	flags = append(flags, "--health-probe-bind-address="+o.probes,
		fmt.Sprint("--metrics-addr=127.0.0.1:", 9500+started))
	o.program = e.start("operator.log", slices.Concat(e.command, flags))
	await("the operator to be ready", o.ready)
	return o
}

func (o *operator) ready() bool {
	o.peakMegabytes() // It ends the run if the process has ended.
	request := must(http.NewRequestWithContext(context.Background(), http.MethodGet, "http://"+o.probes+"/readyz", nil))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
