package plugin

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/remora-ray/remora/internal/model/history"
)

func TestAnOutputIsSavedWholeAndInsideItsFolderOrNotAtAll(t *testing.T) {
	folder, outside := t.TempDir(), t.TempDir()
	root, err := os.OpenRoot(folder)
	if err != nil || os.Symlink(outside, filepath.Join(folder, "link")) != nil {
		t.Fatal("cannot make the folder")
	}
	defer root.Close()
	for path, content := range map[string]string{"../up": "whole", "link/through": "whole", "cut": "who"} {
		file := history.Output{Path: path, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("whole")))}
		err := saveOutput(root, file, func(out io.Writer) error {
			_, err := io.WriteString(out, content)
			return err
		})
		if err == nil {
			t.Errorf("%s was saved", path)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(folder, "../*/*")); len(left) != 1 || filepath.Base(left[0]) != "link" {
		t.Errorf("there are %v", left)
	}
}
