package console

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestADiffHasTheChangedLinesWithTheirNumbersInBothSpecs(t *testing.T) {
	const middle = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"
	want := [][]diffLine{
		{{1, 0, "a: old"}, {0, 1, "a: new"}, {0, 2, "b: added"}, {2, 3, "1"}, {3, 4, "2"}, {4, 5, "3"}, {5, 6, "4"}},
		{{7, 8, "6"}, {8, 9, "7"}, {9, 10, "8"}, {10, 11, "9"}, {11, 0, "z: removed"}},
	}
	if diff := cmp.Diff(want, hunksOf("a: old\n"+middle+"z: removed\n", "a: new\nb: added\n"+middle)); diff != "" {
		t.Error(diff)
	}
	if hunks := hunksOf(middle, middle); len(hunks) > 0 {
		t.Errorf("equal specs differ in %v", hunks)
	}
}
