package console

import (
	"strings"
	"testing"

	"github.com/remora-ray/remora/internal/user/view"
)

func TestAFormIsReadAsPeopleTypeItOrNamesItsFault(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*form)
		want string
	}{
		"stray spaces": {
			func(f *form) { f.Name, f.Namespace, f.Workers, f.HeadMemory = " train ", "team\t", " 2 ", " 8Gi" }, "",
		},
		"a Windows file, pasted": {func(f *form) { f.RuntimeEnv = "\ufeffpip:\r\n  - torch\r\n" }, ""},
		"bounds that are hidden": {func(f *form) { f.MinWorkers, f.MaxWorkers = "9", "1" }, ""},
		"a cluster form that is hidden": {
			func(f *form) { f.ExistingCluster, f.Workers, f.HeadCPU = "shared", "x", "x" }, "",
		},
		"no namespace":           {func(f *form) { f.Namespace = "" }, "Namespace:"},
		"capitals in the name":   {func(f *form) { f.Name = "Train" }, "Name"},
		"a fraction of a worker": {func(f *form) { f.Workers = "1.5" }, `Workers: "1.5"`},
		"too many workers":       {func(f *form) { f.Workers = "4294967297" }, `Workers: "4294967297"`},
		"bounds the wrong way round": {
			func(f *form) { f.Autoscale, f.MinWorkers, f.MaxWorkers = true, "9", "1" },
			"Minimum (9) must not be above Maximum (1)",
		},
		"pods' settings that a pool hides": {func(f *form) { f.Pool, f.Volumes, f.Queue = "gpu", "x", "-" }, ""},
		"a priority that is hidden":        {func(f *form) { f.Priority = "high" }, ""},
		"a pool and a cluster": {
			func(f *form) { f.Pool, f.ExistingCluster = "gpu", "shared" }, "Pool: Forbidden",
		},
		"capitals in the pool": {func(f *form) { f.Pool = "GPU" }, `Pool: Invalid value: "GPU"`},
		"a value without a name": {
			func(f *form) { f.Variables = "A=1\r\n\nhunter22" }, "Variables: entry 2 is not",
		},
		"a deadline without a unit": {func(f *form) { f.Deadline = "90" }, `Deadline: "90"`},
		"negative retries":          {func(f *form) { f.Retries = "-1" }, `Retries: "-1"`},
		"a volume without a path":   {func(f *form) { f.Volumes = "data" }, `Volumes: Invalid value: "data"`},
		"memory without a unit":     {func(f *form) { f.WorkerMemory = "8" }, "such as 4Gi"},
	} {
		t.Run(name, func(t *testing.T) {
			f := form{Name: "train", Namespace: "team", jobFields: jobFields{Entrypoint: "python train.py"}}
			c.edit(&f)
			_, _, err := f.build(view.Job)
			if (err == nil) != (c.want == "") || !strings.Contains(explain(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
