package record

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/time/rate"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/outputs"
	"github.com/remora-ray/remora/internal/server/store"
)

const someOutputs = outputs.Root + "uid.job/"

func (b *bench) outputFolder() *outputFolder {
	b.read(true)
	return b.reader.outputs["uid.job"]
}

func pathsOf(made history.OutputCopy) (paths []string) {
	for _, file := range made.Files {
		paths = append(paths, file.Path)
	}
	return paths
}

func TestOutputsAreNoLogs(t *testing.T) {
	b := newBench(t, t.TempDir(), folder{someOutputs + "a.log": "a\n", "raylet.out": "b\n"})
	if found := b.outputFolder(); found == nil || found.last.State != history.CopyDue || found.submissionID != "job" {
		t.Errorf("found %+v", found)
	}
	if got := b.stored(); !cmp.Equal(got, folder{"raylet.out": "b\n"}) {
		t.Errorf("the logs are %v", got)
	}
}

func TestOutputFoldersCountAgainstTheClustersStreams(t *testing.T) {
	files := folder{}
	for i := range 10 {
		files[fmt.Sprintf("%suid.%d/a", outputs.Root, i)] = ""
	}
	b := newBench(t, t.TempDir(), files)
	b.reader.cluster.streamRate = rate.NewLimiter(0, 6)
	if b.read(true); len(b.reader.outputs) != 3 || b.reader.cluster.writer.StreamCount() != 3 {
		t.Errorf("it follows %d folders, in %d streams", len(b.reader.outputs), b.reader.cluster.writer.StreamCount())
	}
	b.reader.cluster.streamRate = rate.NewLimiter(0, 14)
	if b.read(true); len(b.reader.outputs) != 10 {
		t.Errorf("later it follows %d folders", len(b.reader.outputs))
	}
}

func TestALaterCopyStoresOnlyWhatChanged(t *testing.T) {
	b := newBench(t, t.TempDir(), folder{someOutputs + "a": "same", someOutputs + "b": "one"})
	found := b.outputFolder()
	b.reader.copyOutputs(t.Context(), b.files, found, false)
	b.reader.copyOutputs(t.Context(), noSource{errors.New("gone")}, found, true)
	if found.last.State != history.CopyEarly || len(found.last.Files) != 2 {
		t.Fatalf("a failure left %+v", found.last)
	}
	b.files[someOutputs+"b"] = "two"
	b.reader.copyOutputs(t.Context(), b.files, found, true)
	end, _ := b.reader.cluster.writer.Cursor(b.reader.outputStream(store.OutputByteStreams, found))
	if files := found.last.Files; found.last.State != history.CopyFinal || files[0].From != 0 || files[1].From != 7 ||
		end.Offset != 10 {
		t.Errorf("the copy is %+v, in %d bytes", found.last, end.Offset)
	}
	if room := b.reader.cluster.outputRooms.get("uid.job"); room.bytes != 7 || room.files != 2 {
		t.Errorf("it counts %d bytes in %d files", room.bytes, room.files)
	}
	if b.restart(); b.outputFolder() != nil {
		t.Error("the next server copies it again")
	}
}

func TestWhatIsNotKeptIsNamed(t *testing.T) {
	files := folder{
		someOutputs + "big": "123456", someOutputs + "small": "12345",
		someOutputs + "a\nb": "", someOutputs + "z": forbidden,
	}
	for i := range outputs.MaxFiles + 20 {
		files[fmt.Sprintf("%ssteps/%04d", someOutputs, i)] = ""
	}
	b := newBench(t, t.TempDir(), files)
	found := b.outputFolder()
	b.reader.cluster.outputRooms.set("uid.job", &outputRoom{bytes: outputs.MaxBytes - 5}) // Another pod has the rest.
	b.reader.copyOutputs(t.Context(), b.files, found, true)
	want := []string{
		`"a\nb" was not kept: its path is too long, too deep, or has a backslash or a control character.`,
		`"big" was not kept: an attempt keeps at most 256 MiB.`,
		`"z" was not kept: Ray's agent cannot read it.`,
		`"steps/0999" was not kept: an attempt keeps at most 1000 files, in as many folders.`,
		"Another 4 files or folders were not kept.",
	}
	missing, paths := found.last.Missing, pathsOf(found.last)
	if diff := cmp.Diff(want, slices.Concat(missing[:4], missing[maxNamedMissing:])); diff != "" {
		t.Error(diff)
	}
	if len(paths) != outputs.MaxFiles || paths[0] != "small" {
		t.Errorf("it kept %d files, from %s on", len(paths), paths[0])
	}
}

// dying stops answering within its second file.
type dying struct{ folder }

func (d dying) read(ctx context.Context, path string, offset, length int64) ([]byte, error) {
	if strings.HasSuffix(path, "/b") && offset == store.MaxChunk {
		return nil, errors.New("connection refused")
	}
	return d.folder.read(ctx, path, offset, length)
}

func TestACopyThatIsCutShortKeepsNoPartOfAFile(t *testing.T) {
	b := newBench(t, t.TempDir(), folder{someOutputs + "a": "1", someOutputs + "b": strings.Repeat("x", 2<<20)})
	found := b.outputFolder()
	b.reader.copyOutputs(t.Context(), dying{b.files}, found, true)
	if made := found.last; made.State != history.CopyBroken || !slices.Equal(pathsOf(made), []string{"a"}) ||
		!strings.HasSuffix(made.Missing[0], "the copy was cut short: connection refused.") {
		t.Errorf("the copy is %+v", made)
	}
}
