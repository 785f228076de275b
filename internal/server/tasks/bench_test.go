package tasks

import (
	"encoding/hex"
	"encoding/json"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"
	"time"
)

func BenchmarkDecodeAndBatch(b *testing.B) {
	var all []string
	for i := range 1000 {
		all = append(all, firstJob.task(i, "step", float64(i), float64(i+1))...)
	}
	body, r := strings.Join(all, "\n"), record(b)
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		batch := NewBatch(nil)
		for decoder := json.NewDecoder(strings.NewReader(body)); decoder.More(); {
			var event Event
			check(b, decoder.Decode(&event))
			batch.Add(&event)
		}
		batch.WriteTo(r.writer)
	}
	b.ReportMetric(float64(b.N*len(all))/b.Elapsed().Seconds(), "events/s")
}

// BenchmarkSummarizeAMillionTasks has three lines for each, as when its events come in different batches.
func BenchmarkSummarizeAMillionTasks(b *testing.B) {
	const count, stream = 1_000_000, taskStreams + "session/02000000"
	r, batch, random := record(b), NewBatch(nil), rand.NewChaCha8([32]byte{})
	for i := range count {
		raw, ran := make([]byte, taskIDSize), epoch.UnixMicro()+int64(i)*1000
		_, _ = random.Read(raw[:8])
		id := hex.EncodeToString(raw)
		batch.add(stream, taskLine{ID: id, Name: "step"})
		batch.add(stream, taskLine{ID: id, Ran: ran, Node: "77ec6958", PID: int32(i % 500)})
		if batch.add(stream, taskLine{ID: id, Ended: ran + 50_000, Failed: i%1000 == 0}); i%10_000 == 9999 {
			batch.WriteTo(r.writer)
		}
	}
	reader := r.live()
	peak := watchHeap()
	for b.Loop() {
		same(b, count, summarize(b, reader).Total.Sum())
	}
	b.ReportMetric(peak()/1e6, "live-MB")
}

// watchHeap samples how far the live heap grows, until the function that it returns is called.
func watchHeap() (peak func() float64) {
	runtime.GC()
	sample, result := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, make(chan float64)
	metrics.Read(sample)
	go func() {
		for before, most := float64(sample[0].Value.Uint64()), 0.0; ; {
			metrics.Read(sample)
			most = max(most, float64(sample[0].Value.Uint64())-before)
			select {
			case result <- most:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}()
	return func() float64 { return <-result }
}
