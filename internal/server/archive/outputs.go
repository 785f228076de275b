package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/outputs"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	// findTime is how long after a job's end a pod's output folder may still be unknown.
	findTime = 10 * time.Second
	// copyPollInterval is how often a reader asks again for the outputs of a job that Ray is still stopping.
	copyPollInterval = time.Second
)

// kept are an attempt's outputs.
type kept struct {
	*attempt
	pods map[string]history.Pod
	key  string
	// copies are by their pod's folder.
	copies map[string]history.OutputCopy
}

// keptFile is a file under the path that a reader sees.
type keptFile struct {
	history.StoredOutput
	folder string
}

// withOutputs opens the outputs of an attempt, or for 0 of the last, as they are now.
func (r *Run) withOutputs(ctx context.Context, number int32, use func(*kept) error) error {
	if r.OutputFolder == "" {
		return NotFound("%s has no output folder; name one with --output when you submit a job", r.Name)
	}
	if len(r.Attempts) == 0 {
		return NotFound("%s has had no attempt", r.Name)
	}
	return r.eachAttempt(ctx, cmp.Or(number, r.Attempts[len(r.Attempts)-1].Number), func(a *attempt) (err error) {
		k := &kept{attempt: a, key: outputs.Key(r.ID, a.JobID), copies: map[string]history.OutputCopy{}}
		k.pods, err = a.pods(ctx)
		for _, stream := range a.view.Streams(store.OutputStreams) {
			folder, key, _ := strings.Cut(strings.TrimPrefix(stream, store.OutputStreams), "/")
			if key == k.key && err == nil {
				_, err = store.Values(ctx, a.view, stream, func(last history.OutputCopy) { k.copies[folder] = last })
			}
		}
		if err != nil {
			return err
		}
		return use(k)
	})
}

// awaitOutputs has the pods that still run read, until the copy of a job that has ended is stored.
func (r *Run) awaitOutputs(ctx context.Context, number int32) error {
	wait, cancel := context.WithTimeout(ctx, history.OutputsTimeout)
	defer cancel()
	for of := (history.Attempt{}); wait.Err() == nil; {
		var due []string
		first := false
		err := r.withOutputs(ctx, number, func(k *kept) error {
			first, of = k.Result != of.Result, k.Attempt
			due = k.due(first)
			return nil
		})
		if err != nil || len(due) == 0 || !first && time.Since(of.Ended) > freshTime {
			return err
		}
		if !first {
			_ = sleep.For(wait, copyPollInterval)
		}
		var reads sync.WaitGroup
		for _, folder := range due {
			reads.Go(func() { r.archive.live.CatchUp(wait, of.Record, folder) })
		}
		reads.Wait()
		// The run may have ended meanwhile.
		if now, err := r.archive.Open(ctx, r.tenant, r.ID); err == nil {
			r.Run = now.Run
		}
	}
	return ctx.Err()
}

// due returns the folders of the pods that may yet have a copy made. At first, that includes those not known to have
// outputs: the head, which is "", and around the job's end all.
func (k *kept) due(first bool) (folders []string) {
	if !k.grows {
		return nil
	}
	if first && len(k.copies) == 0 {
		folders = append(folders, "")
	}
	for folder := range k.pods {
		made, known := k.copies[folder]
		unknown := !known && first && time.Since(k.Ended) < findTime
		pending := known && made.State != history.CopyFinal && (first || made.State != history.CopyBroken)
		if (unknown || pending) && k.archive.live.FolderGrows(k.Record, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// folders has the head's first.
func (k *kept) folders() []string {
	rank := map[bool]int{true: 0, false: 1}
	return slices.SortedFunc(maps.Keys(k.copies), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank[k.pods[a].Head], rank[k.pods[b].Head]), cmp.Compare(a, b))
	})
}

// files joins the pods' copies. If two have different files of one name, the later gets its pod's folder added.
func (k *kept) files() map[string]keptFile {
	files := map[string]keptFile{}
	for _, folder := range k.folders() {
		for _, file := range k.copies[folder].Files {
			other, taken := files[file.Path]
			if taken && other.SHA256 == file.SHA256 {
				continue
			}
			for ; taken; _, taken = files[file.Path] {
				file.Path += "." + folder
			}
			files[file.Path] = keptFile{file, folder}
		}
	}
	return files
}

func (k *kept) bytesOf(folder string) string { return store.OutputByteStreams + folder + "/" + k.key }

func (k *kept) missing(running bool) (notes []string) {
	lost := k.view.Damaged || k.view.Trimmed && len(k.copies) == 0
	for _, folder := range k.folders() {
		made, pod := k.copies[folder], cmp.Or(k.pods[folder].Name, folder)
		notes, lost = append(notes, made.Missing...), lost || k.view.Extent(k.bytesOf(folder)).Gaps
		switch {
		case running && k.archive.live.FolderGrows(k.Record, folder):
		case made.State == history.CopyDue:
			notes = append(notes, fmt.Sprintf("The files of pod %s were not copied: %s.", pod,
				cmp.Or(k.pods[folder].Cause, k.pods[folder].Unread, "it could not be read after the job's end")))
		case made.State == history.CopyEarly && (k.pods[folder].Head || !k.pods[folder].Flushed):
			notes = append(notes, fmt.Sprintf(
				"The files of pod %s were copied while the job still ran, so some may be unfinished.", pod))
		}
	}
	switch {
	case lost:
		notes = append(notes, "Some files may be missing: they were removed for their age or for room, or are damaged.")
	case len(k.copies) == 0 && !running:
		notes = append(notes, "No output folder was copied: the job never started, "+
			"or its cluster was not recorded then, or that record has been removed.")
	}
	return notes
}

// noteUnseen tells of files that may have gone to a folder that only has the output folder's name. The driver's
// link is not there for tasks on other pods, nor for any task on a shared cluster.
func (k *kept) noteUnseen(list *history.Outputs, folder string) {
	const remedy = "must write to the folder that " + outputs.EnvDir + " names."
	switch {
	case list.Running:
	case len(list.Files) == 0 && len(list.Missing) == 0:
		list.Missing = []string{fmt.Sprintf("No files were found in %s. Tasks, actors, and a driver without "+
			"a writable working folder of its own %s", folder, remedy)}
	case len(k.copies) == 1 && (k.Shared || len(k.pods) > 1):
		list.Caveat = fmt.Sprintf("If tasks or actors wrote to %s, those files may be missing: they %s", folder, remedy)
	}
}

// Outputs lists what is kept of the output folder of an attempt, or for 0 of the last.
func (r *Run) Outputs(ctx context.Context, number int32) (list history.Outputs, err error) {
	if err := r.awaitOutputs(ctx, number); err != nil {
		return list, err
	}
	err = r.withOutputs(ctx, number, func(k *kept) error {
		isFinal := func(folder string) bool { return k.copies[folder].State == history.CopyFinal }
		running := k.Result == history.Running && !slices.ContainsFunc(k.folders(), isFinal)
		list = history.Outputs{
			Attempt: k.Number, Running: running, Files: []history.Output{}, Missing: k.missing(running),
		}
		files := k.files()
		for _, path := range slices.Sorted(maps.Keys(files)) {
			list.Files = append(list.Files, files[path].Output)
		}
		k.noteUnseen(&list, r.OutputFolder)
		return nil
	})
	return list, err
}

// Output writes one file of those that Outputs lists.
func (r *Run) Output(ctx context.Context, query history.Query, out io.Writer) error {
	served := false
	serve := func(onlyFinal bool) error {
		return r.withOutputs(ctx, query.Attempt, func(k *kept) error {
			file, found := k.files()[query.Path]
			if served = found && (!onlyFinal || k.copies[file.folder].State == history.CopyFinal); !served {
				return nil
			}
			return k.write(ctx, file, out)
		})
	}
	err := serve(true)
	if err == nil && !served {
		err = r.awaitOutputs(ctx, query.Attempt)
	}
	if err == nil && !served {
		err = serve(false)
	}
	if err == nil && !served {
		return NotFound("%s has no output %.200q", r.Name, query.Path)
	}
	return err
}

func (k *kept) write(ctx context.Context, file keptFile, out io.Writer) error {
	left := file.Size
	if left == 0 {
		return nil
	}
	err := k.view.Read(ctx, k.bytesOf(file.folder), file.From, func(text []byte, gap string) error {
		if gap != "" {
			return io.EOF
		}
		size, err := out.Write(text[:min(left, int64(len(text)))])
		if left -= int64(size); left == 0 {
			return io.EOF
		}
		return cmp.Or(err, ctx.Err())
	})
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case left > 0:
		return NotFound("the output %.200q was removed for its age or for room, or is damaged", file.Path)
	}
	return nil
}
