package main

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/test/fakeagent"
)

const (
	// Each node has filesPerNode files. The first growingFiles gain linesPerSecond lines, and so does the driver's log.
	filesPerNode, growingFiles, linesPerSecond = 40, 3, 10
	linesAtStart                               = 20
)

// nodesCost is what recording took, by figure.
type nodesCost []struct {
	name  string
	value float64
}

// historyNodes compares the cost of recording 20 nodes with that of 200.
func historyNodes(e *benchEnv) {
	ray, agents := e.simulateHistory()
	few, many := sized(20, 3), sized(200, 30)
	small, large := e.recordNodes(ray, agents, few), e.recordNodes(ray, agents, many)
	fmt.Printf("#   for %d times the nodes\n", many/few)
	for i, figure := range large {
		report("growth_of_"+figure.name, figure.value/small[i].value)
	}
}

func (e *benchEnv) recordNodes(ray *fakeRay, agents *fakeAgents, size int) nodesCost {
	s, o, name := e.startServer(), e.startRecordingOperator(), fmt.Sprint("nodes-", size)
	nodes := map[string]*loggingNode{}
	pods := e.runFakeJob(name, size)
	o.end(syscall.SIGTERM) // All calls to the head are now the server's.
	for _, pod := range pods {
		nodes[pod.Name] = newLoggingNode(agents.at(pod.Status.PodIP))
	}
	nodes[pods[0].Name].addFile("job-driver-"+name+".log", true)

	meter := func() nodesCost {
		requests := 0
		for _, node := range nodes {
			requests += node.agent.Requests()
		}
		return nodesCost{
			{"server_cpu_ms_per_s", 1000 * s.cpuSeconds()}, {"agent_requests_per_s", float64(requests)},
			{"head_requests_per_s", float64(ray.calls.Load())}, {"store_writes_per_s", s.storeWrites()},
		}
	}
	// The server looks less often at a file the longer it is quiet, so both sizes are measured at the same age.
	writeLogs(nodes, sized(60, 5))
	before, start := meter(), time.Now()
	writeLogs(nodes, sized(60, 5))
	cost, seconds := meter(), time.Since(start).Seconds()
	for i := range cost {
		cost[i].value = (cost[i].value - before[i].value) / seconds
	}
	cost = append(cost, nodesCost{{"server_peak_mb", s.peakMegabytes()}}...)
	for _, figure := range cost {
		report(fmt.Sprintf("nodes_%d_%s", size, figure.name), figure.value)
		fmt.Printf("#   %.3f for each node\n", figure.value/float64(size))
	}

	checkLogs(name, nodes)
	o = e.startRecordingOperator()
	e.deleteJob(name)
	o.end(syscall.SIGTERM)
	s.end(syscall.SIGTERM)
	return cost
}

// A loggingNode remembers what it has written.
type loggingNode struct {
	agent   *fakeagent.Agent
	files   map[string]*strings.Builder
	growing []string
}

func newLoggingNode(agent *fakeagent.Agent) *loggingNode {
	n := &loggingNode{agent: agent, files: map[string]*strings.Builder{}}
	for i := range growingFiles {
		n.addFile(fmt.Sprintf("worker-%016x-02000000-%d.out", scramble(i), 600+i), true)
	}
	for _, name := range []string{
		"raylet.out", "raylet.err", "dashboard_agent.log", "runtime_env_agent.log", "log_monitor.log",
		"events/event_RAYLET.log", "events/event_CORE_WORKER_600.log",
	} {
		n.addFile(name, false)
	}
	form := []string{"worker-%016x-02000000-%d.out", "worker-%016x-02000000-%d.err", "python-core-worker-%016x_%d.log"}
	for i := 0; len(n.files) < filesPerNode; i++ {
		n.addFile(fmt.Sprintf(form[i%3], scramble(i/3+growingFiles), 700+i/3), false)
	}
	return n
}

func (n *loggingNode) addFile(path string, grows bool) {
	n.files[path] = &strings.Builder{}
	if n.write(path, linesAtStart); grows {
		n.growing = append(n.growing, path)
	}
}

func (n *loggingNode) write(path string, lines int) {
	file := n.files[path]
	size, now := file.Len(), time.Now()
	for range lines {
		noise := scramble(now.Nanosecond() + file.Len())
		fmt.Fprintf(file, "%s INFO trainer.py:214 -- step %d of the epoch: loss 0.%06d, shard %08x\n",
			now.Format(time.DateTime), file.Len(), noise%1_000_000, noise>>32)
	}
	n.agent.Append(path, file.String()[size:])
}

func writeLogs(nodes map[string]*loggingNode, seconds int) {
	ticks := time.Tick(time.Second)
	for range seconds {
		for _, node := range nodes {
			for _, path := range node.growing {
				node.write(path, linesPerSecond)
			}
		}
		<-ticks
	}
}

// checkLogs waits until history has every file at its size, and then compares the text of those that grew.
func checkLogs(name string, nodes map[string]*loggingNode) {
	reader, folders := newReader(), map[string]*loggingNode{}
	run := findRun(reader, name)
	for _, pod := range must(reader.Detail(context.Background(), run)).Clusters[0].Pods {
		folders[pod.Folder] = nodes[pod.Name]
	}
	if len(folders) != len(nodes) {
		check(fmt.Errorf("history has %d of %d nodes", len(folders), len(nodes)))
	}
	eventually(func() error { return compareSizes(must(reader.Files(context.Background(), run)), folders) })
	for folder, node := range folders {
		for _, path := range node.growing {
			if must(readLog(reader, run, folder+"/"+path)) != node.files[path].String() {
				check(fmt.Errorf("history has another text for %s/%s", folder, path))
			}
		}
	}
}

func compareSizes(recorded []history.File, folders map[string]*loggingNode) error {
	sizes := map[string]int64{}
	for _, file := range recorded {
		sizes[file.Path] = file.Size
	}
	for folder, node := range folders {
		for path, text := range node.files {
			if size := sizes[folder+"/"+path]; size != int64(text.Len()) {
				return fmt.Errorf("history has %d of the %d bytes of %s/%s", size, text.Len(), folder, path)
			}
		}
	}
	return nil
}
