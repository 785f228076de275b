package dashboards

import (
	"errors"
	"flag"
	"fmt"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Options are the dashboards' flags.
type Options struct {
	// Domain is empty if dashboards are off.
	Domain string
}

// AddFlags adds --dashboard-domain.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Domain, "dashboard-domain", "",
		"Serve each cluster's Ray dashboard at a name of its own under this `domain`. Without one they are off.")
}

// Check takes the value of --url, and the server's names within Kubernetes.
func (o *Options) Check(consoleURL string, otherNames ...string) error {
	if o.Domain == "" {
		return nil
	}
	console, err := url.Parse(consoleURL)
	switch {
	case len(validation.IsDNS1123Subdomain(o.Domain)) > 0:
		return errors.New("--dashboard-domain must be a name such as ray.example.net, in lower case and without *")
	case err != nil || console.Host == "":
		return errors.New("--url must be set with --dashboard-domain, as a dashboard sends users there to log in")
	}
	for _, name := range append(otherNames, console.Hostname()) {
		if _, covered := o.labelOf(name); covered {
			return fmt.Errorf("--dashboard-domain must not cover the server's own name %s", name)
		}
	}
	return nil
}

// labelOf returns what a host's name has before the domain.
func (o *Options) labelOf(host string) (label string, covered bool) {
	label, covered = strings.CutSuffix("."+strings.TrimSuffix(strings.ToLower(host), "."), "."+o.Domain)
	return strings.TrimPrefix(label, "."), covered
}

// WhyOff is the sentence for users, or "" if dashboards are on.
func (o *Options) WhyOff() string {
	if o.Domain != "" {
		return ""
	}
	return "Use kubectl ray console. Here a dashboard needs a host name of its own, from server.dashboardDomain."
}
