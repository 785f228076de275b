package operator

import (
	"flag"

	"sigs.k8s.io/controller-runtime/pkg/manager"
	webhookserver "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/remora-ray/remora/internal/controller/webhook"
)

// webhooks are the settings of the admission webhooks.
type webhooks struct {
	Enabled bool
	options webhookserver.Options
}

func (w *webhooks) bind(flags *flag.FlagSet) {
	flags.StringVar(&w.options.Host, "webhook-host", "", "The `address` on which ENABLE_WEBHOOKS=true listens. The default is all.")
	flags.IntVar(&w.options.Port, "webhook-port", webhookserver.DefaultPort, "The webhooks' `port`.")
	flags.StringVar(&w.options.CertDir, "webhook-cert-dir", "/tmp/k8s-webhook-server/serving-certs", "The `folder` with the webhooks' tls.crt and tls.key.")
}

// server returns a server that starts only if addWebhooks asks for it.
func (w *webhooks) server() webhookserver.Server { return webhookserver.NewServer(w.options) }

func addWebhooks(mgr manager.Manager, s *Settings) error {
	if !s.Webhooks.Enabled {
		return nil
	}
	server := mgr.GetWebhookServer()
	for path, handler := range webhook.Handlers(webhook.Options{Limits: s.Limits, IncrementalUpgrades: s.Gates[gateIncrementalUpgrade]}) {
		server.Register(path, handler)
	}
	return mgr.AddReadyzCheck("webhooks", server.StartedChecker())
}
