package bundle

import (
	"bytes"
	"compress/gzip"
	"io"
	"testing"
)

func TestABundlesLogsAndNotesLackWhatItsObjectsHid(t *testing.T) {
	b := &Bundle{
		objects: map[string]map[string]any{
			"job.yaml": {"spec": map[string]any{"entrypoint": "train --key=hunter2-hunter2"}},
		},
		logs: map[string]string{"operator.log": "refused hunter2-hunter2\n"},
		Gaps: []string{"cannot show hunter2-hunter2"},
	}
	var archive bytes.Buffer
	if err := b.Write(&archive); err != nil {
		t.Fatal(err)
	}
	unpacked, err := gzip.NewReader(&archive)
	if err != nil {
		t.Fatal(err)
	}
	content, err := io.ReadAll(unpacked)
	if err != nil || bytes.Contains(content, []byte("hunter2")) || bytes.Count(content, []byte("***")) != 3 {
		t.Errorf("%v: the bundle holds %q", err, bytes.ReplaceAll(content, []byte{0}, nil))
	}
}
