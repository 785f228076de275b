package sweep

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func wantError(t *testing.T, input string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%q: the error is %v, and should say %q", input, err, want)
	}
}

func TestAListIsOneRowOfValues(t *testing.T) {
	for text, want := range map[string][]string{
		"x=0.1,1e-3": {"0.1", "1e-3"}, "x=a b , c": {"a b", "c"}, `x="1,2","", " a "`: {"1,2", "", " a "},
		`x={"a":1},k=v`: {`{"a":1}`, "k=v"},
	} {
		settings, err := ParseList(text)
		var got []string
		for _, setting := range settings {
			got = append(got, setting["x"])
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
	for text, want := range map[string]string{
		"x": "NAME=VALUE", "x=": "NAME=VALUE", "x=1\n2": "one line", "x=1,": "a value is missing",
		"1x=2": "not a parameter's name", "x=\xff": "UTF-8",
	} {
		_, err := ParseList(text)
		wantError(t, text, err, want)
	}
}

func TestATableIsReadAsSpreadsheetsSaveIt(t *testing.T) {
	want := []Setting{{"lr": "0.10", "name": "a, b"}, {"lr": "1e-3", "name": ""}}
	for _, text := range []string{
		"lr,name\n0.10,\"a, b\"\n1e-3,(empty)",
		"lr;name\r\n0.10;a, b\r\n1e-3;\"(empty)\"\r\n;\r\n",
		"sep=;\r\n\"lr\";\"name\"\r\n0.10;a, b\r\n1e-3;(empty)\r\n",
		"lr\tname\r0.10\ta, b\r1e-3\t(empty)\r",
		"\n,,,\n, lr , name,\n, 0.10 , \"a, b\",\n\n,1e-3, (empty),\n",
	} {
		got, warnings, err := ParseTable(text)
		if diff := cmp.Diff(want, got); err != nil || warnings != nil || diff != "" {
			t.Errorf("%q: %v, %q\n%s", text, err, warnings, diff)
		}
	}
	got, warnings, _ := ParseTable("lr;batch\n\"0,1\";32\n")
	if got[0]["lr"] != "0,1" || len(warnings) != 1 || !strings.Contains(warnings[0], "line 2: the command gets 0,1") {
		t.Errorf("a decimal comma gave %v and %q", got, warnings)
	}
	for text, want := range map[string]string{
		"lr\n": "a row for each job", "My runs\nlr\n1": "line 1 must name", "0.1,32\n0.2,64": "line 1 must name",
		"lr,lr\n1,2": "lr is there twice", "lr,batch\n1,2\n3": "line 3 has no value for batch",
		"lr\n0,1": `line 2 has the value "1" in column 2`, "lr\ncaf\xe9": "CSV UTF-8", "lr\n\"1\n2": "line 2",
		"model,lr\n,1/s\nbig,1":         "line 2 has no value for model; remove a row that is not a job",
		"model,lr\nbig,1\n\"\",\"1\"":   "line 3 has no value for model",
		"model,lr\na,1\nb,2\nTotal,3\n": "line 4 looks like a row of totals",
		"lr;batch\n0,1;32":              "line 2 has 0,1 for lr",
	} {
		_, _, err := ParseTable(text)
		wantError(t, text, err, want)
	}
}

func TestListsAreCombinedInOrderAndWithinTheLimit(t *testing.T) {
	rates, batches := []Setting{{"lr": "1"}, {"lr": "2"}}, []Setting{{"b": "x"}, {"b": "y"}}
	got, err := Combine(rates, batches)
	want := []Setting{{"lr": "1", "b": "x"}, {"lr": "1", "b": "y"}, {"lr": "2", "b": "x"}, {"lr": "2", "b": "y"}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	var seeds []Setting
	for i := range 251 {
		seeds = append(seeds, Setting{"seed": strconv.Itoa(i)})
	}
	if got, err := Combine(rates, seeds[:250]); len(got) != 500 {
		t.Errorf("%d settings: %v", len(got), err)
	}
	for want, lists := range map[string][][]Setting{
		"at least 502 jobs": {rates, seeds}, "lr is given twice": {rates, rates},
		`{"lr":"1"} is given twice`: {{rates[0], rates[0]}},
	} {
		_, err := Combine(lists...)
		wantError(t, want, err, want)
	}
}
