package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
)

const rbacPath = "/apis/rbac.authorization.k8s.io/v1/"

var consoleClient = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

func team(i int) string { return fmt.Sprint("team-", i) }

// sharedConsole opens a page for each of many users, and changes a job that all of them may see.
func sharedConsole(e *benchEnv) {
	teams, users := sized(100, 4), sized(200, 10)
	e.stageTeams(teams)
	tokens := e.addViewers(users, teams)
	s := e.startServer()
	report("server_peak_without_pages_mb", s.peakMegabytes())

	pages := make([][]*stream, users)
	open := func(i int) { pages[i] = openPage(tokens[i], i%2 == 1) }
	report("first_page_loaded_s", timed(func() { open(1) }))
	time.Sleep(2 * time.Second)
	report("api_server_watches_with_1_page", e.watches())
	report("all_pages_loaded_s", timed(func() {
		var opening sync.WaitGroup
		for i := range users {
			if pages[i] == nil {
				opening.Go(func() { open(i) })
			}
		}
		opening.Wait()
	}))

	go func() { // Other jobs change meanwhile.
		for i := 0; ; i++ {
			e.setCause(team(i%teams), fmt.Sprint("job-", 1+i%(jobsOfTeam-1)), fmt.Sprint("step ", i))
			time.Sleep(50 * time.Millisecond)
		}
	}()
	cpuBefore, began, streams := s.cpuSeconds(), time.Now(), slices.Concat(pages...)
	var delays []float64
	for round := range sized(60, 5) {
		cause := fmt.Sprintf("change %d.", round)
		change := func() { e.setCause(team(0), "job-0", cause) }
		delays = append(delays, timed(func() { awaitAll(streams, cause, change) }))
		time.Sleep(time.Second)
	}
	report("change_seen_by_all_median_s", median(delays))
	report("change_seen_by_all_max_s", slices.Max(delays))
	report(fmt.Sprintf("api_server_watches_with_%d_pages", users), e.watches())
	report("server_cores", (s.cpuSeconds()-cpuBefore)/time.Since(began).Seconds())
	report("server_peak_mb", s.peakMegabytes())
}

func timed(do func()) float64 {
	began := time.Now()
	do()
	return time.Since(began).Seconds()
}

// Each team has 50 objects.
const jobsOfTeam, clustersOfTeam = 30, 20

func (e *benchEnv) stageTeams(teams int) {
	parallel(teams, func(i int) {
		e.create("/api/v1/namespaces", object{"metadata": named(team(i))})
		for j := range jobsOfTeam {
			e.create(rayPath(team(i), "rayjobs"), fakeJob(fmt.Sprint("job-", j), 2))
		}
		for j := range clustersOfTeam {
			e.create(rayPath(team(i), "rayclusters"), cluster(fmt.Sprint("cluster-", j), 2))
		}
	})
}

// addViewers returns their tokens. Each may read their own team's namespace and the first, and every tenth all.
func (e *benchEnv) addViewers(users, teams int) []string {
	e.create(rbacPath+"clusterroles", object{"metadata": named("viewer"), "rules": []object{{
		"apiGroups": []string{"", "ray.io", "remora.ray.io"}, "resources": []string{"*"},
		"verbs": []string{"get", "list", "watch"},
	}}})
	tokens := make([]string, users)
	parallel(users, func(i int) {
		name := fmt.Sprint("user-", i)
		e.create(corePath(home, "serviceaccounts"), object{"metadata": named(name)})
		paths := []string{"clusterrolebindings"}
		if i%10 > 0 {
			paths = slices.Compact([]string{
				"namespaces/" + team(0) + "/rolebindings", "namespaces/" + team(i%teams) + "/rolebindings",
			})
		}
		for _, path := range paths {
			e.create(rbacPath+path, object{
				"metadata": named(name), "roleRef": object{"kind": "ClusterRole", "name": "viewer"},
				"subjects": []object{{"kind": "ServiceAccount", "name": name, "namespace": home}},
			})
		}
		var request struct{ Status struct{ Token string } }
		e.call(http.MethodPost, corePath(home, "serviceaccounts/"+name+"/token"), object{}, &request)
		tokens[i] = request.Status.Token
	})
	return tokens
}

func (e *benchEnv) setCause(namespace, job, cause string) {
	patch := object{"status": object{"cause": cause}}
	e.call(http.MethodPatch, rayPath(namespace, "rayjobs/"+job+"/status"), patch, nil)
}

// A stream is one of a page's WebSockets.
type stream struct {
	mu sync.Mutex
	// heard is called at the first message that has the awaited text.
	awaited []byte
	heard   func()
}

// openPage returns the streams that show the first job, once they are loaded. Every page has the overview's.
func openPage(token string, onJob bool) []*stream {
	var loading sync.WaitGroup
	open := func(path, loaded string) *stream {
		s := &stream{}
		if loaded != "" {
			loading.Add(1)
			s.awaited, s.heard = []byte(loaded), loading.Done
		}
		options := &websocket.DialOptions{
			HTTPClient: consoleClient, HTTPHeader: http.Header{"Authorization": {"Bearer " + token}},
		}
		address := "https://" + net.JoinHostPort(serverIP, "8888") + "/api/" + path
		socket, _, err := websocket.Dial(context.Background(), address, options) //nolint:bodyclose // It is the socket.
		check(err)
		go s.read(socket)
		return s
	}
	streams := []*stream{open("fleet", `"loaded":true`)}
	if job := "job/" + team(0) + "/job-0"; onJob {
		streams = append(streams, open("object/"+job, `"detail"`))
		open("log/"+job, "")
	}
	loading.Wait()
	return streams
}

// read ends the run if the server ends the stream.
func (s *stream) read(socket *websocket.Conn) {
	socket.SetReadLimit(-1)
	for {
		_, message, err := socket.Read(context.Background())
		check(err)
		s.mu.Lock()
		if s.awaited != nil && bytes.Contains(message, s.awaited) {
			s.awaited = nil
			s.heard()
		}
		s.mu.Unlock()
	}
}

func awaitAll(streams []*stream, text string, change func()) {
	var waiting sync.WaitGroup
	waiting.Add(len(streams))
	for _, s := range streams {
		s.mu.Lock()
		s.awaited, s.heard = []byte(text), waiting.Done
		s.mu.Unlock()
	}
	defer time.AfterFunc(time.Minute, func() { check(fmt.Errorf("a page has not seen %q", text)) }).Stop()
	change()
	waiting.Wait()
}
