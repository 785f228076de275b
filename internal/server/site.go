package server

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"slices"

	"github.com/remora-ray/remora/internal/server/dashboards"
	"github.com/remora-ray/remora/internal/server/guard"
	"github.com/remora-ray/remora/internal/server/jobsapi"
	"github.com/remora-ray/remora/internal/server/kubeapi"
	"github.com/remora-ray/remora/internal/server/live"
	"github.com/remora-ray/remora/internal/server/login"
	"github.com/remora-ray/remora/internal/server/openapi"
	"github.com/remora-ray/remora/internal/server/record"
	"github.com/remora-ray/remora/internal/server/report"
	"github.com/remora-ray/remora/internal/server/verbs"
	"github.com/remora-ray/remora/internal/server/web"
	"github.com/remora-ray/remora/internal/user/console"
)

// site is what the API's port serves. It does not wait for the store.
type site struct {
	dashboards *dashboards.Dashboards
	jobs       *jobsapi.API
	kubeAPI    *kubeapi.API
	verbs      *verbs.Verbs
	console    *console.Console
	report     *report.Report
	login      *login.Login
}

func newSite(ctx context.Context, s *settings, k *connection, history http.Handler) (*site, error) {
	logins, err := login.New(s.login, login.Server{
		Config: k.config, Mapper: k.kube.RESTMapper(), Rights: k.rights, Namespace: s.namespace,
		History: history, Console: console.Files(),
	})
	if err != nil {
		return nil, err
	}
	objects := live.New(k.rights, s.watched)
	objects.Follow(ctx, k.Options, k.kube)
	consoleOptions := console.Options{NoDashboards: s.dashboards.WhyOff()}
	return &site{
		dashboards: dashboards.New(s.dashboards, s.login.URL, k.rights, k.Cache),
		jobs:       &jobsapi.API{Rights: k.rights, Heads: record.NewHeads(k.Options)},
		kubeAPI:    &kubeapi.API{Rights: k.rights},
		verbs:      &verbs.Verbs{Rights: k.rights},
		console:    console.NewShared(consoleOptions, objects),
		report:     report.New(k.rights, history),
		login:      logins,
	}, nil
}

// anonymousRoutes take no login.
func (s *site) anonymousRoutes() web.Routes {
	routes := web.Routes{"GET /healthz": healthy, "GET /readyz": healthy}
	maps.Copy(routes, s.login.Routes())
	return routes
}

// apiRoutes are those of the OpenAPI file.
func (s *site) apiRoutes() web.Routes {
	routes := openapi.Routes()
	maps.Copy(routes, s.kubeAPI.Routes())
	maps.Copy(routes, s.verbs.Routes())
	maps.Copy(routes, s.report.Routes())
	maps.Copy(routes, s.jobs.Routes())
	return login.TokenOnly(routes)
}

// consoleRoutes are for the console's page alone.
func (s *site) consoleRoutes() web.Routes {
	routes := web.Routes{}
	maps.Copy(routes, s.console.Routes())
	maps.Copy(routes, s.dashboards.Routes())
	return routes
}

func (s *site) handler() http.Handler {
	g := guard.New(slog.Default())
	own := g.Routes(s.anonymousRoutes(), s.login.Require, s.apiRoutes(), s.consoleRoutes())
	return g.All(s.dashboards.Hosts(g, own))
}

// Patterns lists every route of the API's port, for the tests that must know them all.
func Patterns() (anonymous, api, console []string) {
	sorted := func(routes web.Routes) []string { return slices.Sorted(maps.Keys(routes)) }
	var blank site
	return sorted(blank.anonymousRoutes()), sorted(blank.apiRoutes()), sorted(blank.consoleRoutes())
}
