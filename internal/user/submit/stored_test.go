package submit

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/remora-ray/remora/internal/user/pack"
)

func TestAPackageIsDescribedByItsFolder(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "vision", "train")
	if err := os.MkdirAll(folder, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Chdir(folder)
	for source, want := range map[string]string{
		".": "the folder train (2 B)", "../": "the folder vision (2 B)", "lib/helpers": "lib/helpers (2 B)",
	} {
		if got := describe(pack.Package{Source: source, Content: []byte("ab")}, false); got != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}
