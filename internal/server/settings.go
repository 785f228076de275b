package server

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/certificate"
	"github.com/remora-ray/remora/internal/server/dashboards"
	"github.com/remora-ray/remora/internal/server/ledger"
	"github.com/remora-ray/remora/internal/server/login"
	"github.com/remora-ray/remora/internal/shared/namespaces"
	"github.com/remora-ray/remora/internal/shared/version"
)

const minMaxSize = 1 << 20

// settings are the program's flags.
type settings struct {
	kubeconfig, namespace string
	watched               []string
	throughAPIServer      bool

	store     string
	retention time.Duration
	maxSize   resource.QuantityValue

	importURL       string
	importIntoNewer bool

	intakeAddress, readAddress, apiAddress, metricsAddress string

	certificate certificate.Options
	dashboards  dashboards.Options
	login       login.Options
	usage       ledger.Options
}

func (s *settings) flags() *flag.FlagSet {
	flags := flag.NewFlagSet("remora-server", flag.ContinueOnError)
	flags.StringVar(&s.kubeconfig, "kubeconfig", "",
		"A kubeconfig `file`. The default is $KUBECONFIG, or the pod's own account.")
	flags.StringVar(&s.namespace, "namespace", "", "The server's own `namespace`, where readers create Tickets.")
	flags.Func("watch-namespace", "Comma-separated `namespaces` to record. The default is all.", s.setWatched)
	flags.BoolVar(&s.throughAPIServer, "use-kubernetes-proxy", false, "Read from Ray through the API server.")

	flags.StringVar(&s.store, "store", "", "The `URL` of the store: file:///DIR, s3://, gs:// or azblob://.")
	flags.DurationVar(&s.retention, "retention", 30*24*time.Hour, "How long history is kept.")
	s.maxSize.Quantity = resource.MustParse("8Gi")
	flags.Var(&s.maxSize, "max-size", "The `size` above which the largest namespace loses its oldest history.")
	flags.StringVar(&s.importURL, "import", "", "The `URL` of an archive of KubeRay v1.7 to import.")
	flags.BoolVar(&s.importIntoNewer, "import-into-newer-namespaces", false,
		"Also import runs that are older than the namespace of their name.")

	flags.StringVar(&s.intakeAddress, "intake-addr", fmt.Sprintf(":%d", history.IntakePort),
		"The `address` for Ray's events and the operator's flushes.")
	flags.StringVar(&s.readAddress, "read-addr", fmt.Sprintf(":%d", history.ReadPort),
		"The `address` for the plugin's reads, over HTTPS.")
	flags.StringVar(&s.apiAddress, "api-addr", ":8888", "The `address` of the API and the console.")
	flags.StringVar(&s.metricsAddress, "metrics-addr", ":8080", "The `address` of /metrics, /healthz and /readyz.")
	s.certificate.AddFlags(flags)
	s.login.AddFlags(flags)
	s.dashboards.AddFlags(flags)
	s.usage.AddFlags(flags)
	return flags
}

func (s *settings) setWatched(list string) (err error) {
	s.watched, err = namespaces.Parse(list)
	return err
}

// parse prints to out and returns flag.ErrHelp for --help and --version.
func parse(args []string, out io.Writer) (*settings, error) {
	s := &settings{}
	flags := s.flags()
	showVersion := flags.Bool("version", false, "Print the version and exit.")
	flags.SetOutput(io.Discard)
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintln(out, "remora-server records the history of Ray clusters, and serves it.")
		flags.SetOutput(out)
		flags.PrintDefaults()
		return nil, err
	case err != nil:
		return nil, err
	case *showVersion:
		fmt.Fprintln(out, "remora-server", version.Current)
		return nil, flag.ErrHelp
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case s.store == "":
		return nil, errors.New("--store must be set")
	case len(validation.IsDNS1123Label(s.namespace)) > 0:
		return nil, errors.New("--namespace must be the name of the server's own namespace")
	case s.retention < time.Minute:
		return nil, errors.New("--retention must be at least 1m")
	case s.maxSize.Value() < minMaxSize:
		return nil, errors.New("--max-size must be at least 1Mi")
	}
	service := s.certificate.Service + "." + s.namespace
	return s, errors.Join(s.login.Check(), s.usage.Check(), s.certificate.Check(),
		s.dashboards.Check(s.login.URL, service, service+".svc", service+".svc.cluster.local"))
}
