package operator

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/remora-ray/remora/internal/controller/webhook"
	"github.com/remora-ray/remora/internal/operator/config"
)

func addWebhooks(mgr manager.Manager, s *config.Settings) error {
	if !s.Webhooks.Enabled {
		return nil
	}
	server := mgr.GetWebhookServer()
	options := webhook.Options{Limits: s.Limits, IncrementalUpgrades: s.Gates[config.GateIncrementalUpgrade]}
	for path, handler := range webhook.Handlers(options) {
		server.Register(path, handler)
	}
	return mgr.AddReadyzCheck("webhooks", server.StartedChecker())
}
