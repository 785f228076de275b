package integration

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
)

func (c consoleTab) seeField(name, value string) {
	c.Until(name+" to hold "+value,
		`(name, value) => document.querySelector("form")?.elements[name].value === value`, name, value)
}

func TestConsolesFormNamesAFaultByItsLabelAndTakesAnyImage(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	page := env.openConsole()
	page.Click(".bar a", "New cluster")
	page.Fill("[name=name]", "dev")
	for _, c := range []struct{ field, wrong, right, want string }{
		{"workerCPU", "2Gi", "2", `Workers CPUs: Invalid value: "2Gi": must be a number of CPUs`},
		{"headMemory", "0", "4Gi", `Head Memory: Invalid value: "0": must be above 0`},
		{"workers", "100000", "1", "Workers (100000) must be at most 19999"},
		{"name", "My Cluster", "dev", `Name: Invalid value: "My Cluster"`},
	} {
		page.Fill("[name="+c.field+"]", c.wrong)
		page.See("form [role=alert]", c.want)
		page.Fill("[name="+c.field+"]", c.right)
	}

	page.Fill("[name=image]", "registry.example/team/train:v3")
	page.See(".yaml", "image: registry.example/team/train:v3")
	page.SeeNo("[name=rayVersion][placeholder^='2.']")
	page.SeeNo(".yaml", "authOptions")
	page.Click("button", "Create the cluster")
	page.See(".heading", "dev")
	spec := harness.Get[rayv1.RayCluster](env.Namespace, "dev").Spec
	if spec.RayVersion != "" || spec.AuthOptions != nil {
		t.Errorf("rayVersion is %q, and authOptions %v", spec.RayVersion, spec.AuthOptions)
	}

	page.Click(".bar a", "New cluster")
	page.seeField("image", "")
	page.Fill("[name=name]", "next")
	browser.Eval[bool](page.Tab, `() => { document.querySelector("[name=tokenAuth]").focus(); return true }`)
	for _, mode := range []string{"mode: token", "mode: disabled"} {
		page.Press(kb.ArrowDown)
		page.See(".yaml", mode)
	}
	page.Screenshot("new-cluster")
}

func TestConsolesFormStartsInTheFilteredNamespaceAndKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Apply(jobManifest())
	page := env.openConsoleAs(AdminConfig(), console.Options{Namespace: "default"})
	page.Click("button.namespace", env.Name)
	page.Click(".bar a[href*=namespace]", "New job")
	page.seeField("namespace", env.Name)
	page.Fill("[name=name]", "tune")
	page.Fill("[name=entrypoint]", "python tune.py")
	page.Click("[name=autoscale]")

	step := func(by int) { browser.Eval[bool](page.Tab, `by => { history.go(by); return true }`, by) }
	step(-1)
	page.See("button.namespace[aria-pressed=true]", env.Name)
	step(1)
	page.seeField("entrypoint", "python tune.py")
	page.Click(".brand")
	page.SeeNo("form")
	step(-1)
	page.See(".yaml", "name: tune", "namespace: "+env.Name, "enableInTreeAutoscaling: true")

	page.Click("button", "Cancel")
	page.See("button.namespace[aria-pressed=true]", env.Name)
	page.Click(".bar a", "New job")
	page.seeField("name", "")
}
