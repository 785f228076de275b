package main

import (
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/test/fakeagent"
)

// fakeAgents is every node's agent at once. It tells them apart by the address that is called.
type fakeAgents struct{ byIP sync.Map }

func startFakeAgents() *fakeAgents {
	agents := &fakeAgents{}
	route := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		agents.at(r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).IP.String()).ServeHTTP(w, r)
	})
	// Every address, but of a network that holds only this cluster.
	go func() { check(http.ListenAndServe(fmt.Sprint(":", rayspec.DefaultAgentPort), route)) }()
	return agents
}

func (a *fakeAgents) at(ip string) *fakeagent.Agent {
	agent, _ := a.byIP.LoadOrStore(ip, fakeagent.New(""))
	return agent.(*fakeagent.Agent)
}
