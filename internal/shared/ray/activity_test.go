package ray_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

func TestActivityNamesWhatUsesAClusterAndOverlooksRaysOwnActors(t *testing.T) {
	controller := raytest.Actor{Class: "ServeController", Namespace: "serve", State: "ALIVE"}
	actors := func(actors ...raytest.Actor) func(*raytest.Dashboard) {
		return func(d *raytest.Dashboard) { d.SetUsage(raytest.Usage{Actors: actors}) }
	}
	for want, arrange := range map[string]func(*raytest.Dashboard){
		"": actors(controller, raytest.Actor{Class: "_StatsActor", Namespace: "_dataset_stats_actor", State: "ALIVE"},
			raytest.Actor{Class: "Gone", State: "DEAD"}),
		"job j is PENDING": func(d *raytest.Dashboard) {
			d.SetJob("j", ray.Job{Status: ray.JobPending})
		},
		"a driver is active": func(d *raytest.Dashboard) {
			d.SetUsage(raytest.Usage{Drivers: 1})
		},
		"task f is RUNNING": func(d *raytest.Dashboard) {
			d.SetUsage(raytest.Usage{Tasks: []string{"f"}})
		},
		"an actor of class Mine is ALIVE": actors(controller,
			raytest.Actor{Class: "Mine", Namespace: "serve", State: "ALIVE"}),
		"an actor of class Late is PENDING_CREATION": actors(raytest.Actor{Class: "Late", State: "PENDING_CREATION"}),
		"an actor of class Cache is ALIVE": actors(raytest.Actor{
			Class: "Cache", Namespace: "_ray_internal_dashboard", State: "ALIVE",
		}),
		"many actors are ALIVE": actors(slices.Repeat([]raytest.Actor{controller}, 201)...),
		"Serve has the application shop": func(d *raytest.Dashboard) {
			actors(controller)(d)
			d.SetApplication("shop", ray.Application{Status: ray.AppRunning})
		},
	} {
		dashboard := raytest.Start(t, raytest.Options{})
		dashboard.SetJob("done", ray.Job{Status: ray.JobSucceeded})
		arrange(dashboard)
		client := ray.New(ray.Options{URL: dashboard.Address()})
		got, err := client.Activity(t.Context())
		if err != nil || got.Busy != want || (got.History == "") != (want != "") {
			t.Errorf("got %+v, %v, want %q", got, err, want)
		}
		client.Close()
	}
}

func TestAClusterIsNotIdleWhileOneQuestionGoesUnanswered(t *testing.T) {
	for _, c := range []struct{ path, reply string }{
		{"/api/v0/jobs", `{"data": {"result": null}}`},
		{"/api/component_activities", `{}`},
		{"/api/component_activities", `{"driver": {"is_active": "ERROR", "reason": "GCS is away"}}`},
		{"/api/v0/actors", `<html>`},
		{"/api/v0/tasks", `{"data": {"result": {"result": [], "warnings": ["GCS is away"]}}}`},
	} {
		dashboard := raytest.Start(t, raytest.Options{})
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, c.path) {
				_, _ = io.WriteString(w, c.reply)
				return
			}
			dashboard.ServeHTTP(w, r)
		}))
		if got, err := ray.New(ray.Options{URL: server.URL}).Activity(t.Context()); ray.KindOf(err) != ray.Faulty {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
		server.Close()
	}
}

func TestAJobThatArrivesDuringTheSurveyIsSeen(t *testing.T) {
	dashboard := raytest.Start(t, raytest.Options{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/v0/tasks" {
			dashboard.SetJob("late", ray.Job{Status: ray.JobPending})
		}
		dashboard.ServeHTTP(w, r)
	}))
	defer server.Close()
	if got, err := ray.New(ray.Options{URL: server.URL}).Activity(t.Context()); got.Busy != "job late is PENDING" {
		t.Errorf("got %+v, %v", got, err)
	}
}
