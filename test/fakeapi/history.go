package fakeapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/usage"
)

// User is who the server takes every caller for.
const User = "ada"

var errNoRoute = errors.New("the server has no such route")

// A Fault is how the history server fails.
type Fault int

// The faults.
const (
	NoFault Fault = iota
	Down
	Hanging
	// CutShort ends each log, zip file and trace without its last piece.
	CutShort
)

// History is a fake remora-server behind the service proxy.
type History struct {
	// Names are those in the marker rule.
	Names []string
	Fault Fault
	// Runs are newest first.
	Runs    []*Run
	Matches history.Matches
	// Packages are the stored ones.
	Packages Packages
	// Usage answers questions about usage. Without it, the server is of a release that has none.
	Usage func(usage.Query) usage.Report

	// Tickets has the names of those that are accepted.
	Tickets []string
	// Reached, Filter and Query are those of the last request, with Reached as NAMESPACE/SCHEME:SERVICE:PORT.
	Reached string
	Filter  history.Filter
	Query   history.Query
}

// Run is all that is recorded of one.
type Run struct {
	history.Detail
	Logs  []*Log
	Tasks []history.Tasks
}

// Log is a recorded file. Its Size and Whole follow from the rest.
type Log struct {
	history.File
	// Pieces are texts, or with "gap: " in front gaps. A query's From counts them.
	Pieces  []string
	Growing bool
}

// EditHistory changes or reads the history server. There is none until the first call.
func (s *Server) EditHistory(edit func(*History)) {
	s.update(func() {
		if s.past == nil {
			s.past = &History{Names: []string{"remora/server"}}
		}
		edit(s.past)
	})
}

func (s *Server) routeHistory(routes *http.ServeMux) {
	routes.HandleFunc("POST "+reviewAPI+"/selfsubjectrulesreviews", s.serveRules)
	routes.HandleFunc("POST "+whoAmIAPI+"/selfsubjectreviews", func(w http.ResponseWriter, r *http.Request) {
		var review authenticationv1.SelfSubjectReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		review.Status.UserInfo.Username = User
		reply(w, review)
	})
	routes.HandleFunc("POST "+remoraAPI+"/namespaces/{namespace}/tickets", s.serveTicket)
	routes.HandleFunc("POST /api/v1/namespaces/{namespace}/services/{name}/proxy/{path...}", s.serveHistory)
}

func (s *Server) serveRules(w http.ResponseWriter, r *http.Request) {
	var review authorizationv1.SelfSubjectRulesReview
	_ = json.NewDecoder(r.Body).Decode(&review)
	review.Status.ResourceRules = []authorizationv1.ResourceRule{
		{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}, ResourceNames: []string{"a/decoy"}},
	}
	s.update(func() {
		if s.past != nil {
			review.Status.ResourceRules = append(review.Status.ResourceRules, authorizationv1.ResourceRule{
				Verbs: []string{history.FinderVerb}, APIGroups: []string{v1alpha1.GroupVersion.Group},
				Resources: []string{history.FinderResource}, ResourceNames: s.past.Names,
			})
		}
	})
	reply(w, review)
}

func (s *Server) serveTicket(w http.ResponseWriter, r *http.Request) {
	var ticket v1alpha1.Ticket
	if err := json.NewDecoder(r.Body).Decode(&ticket); err != nil || ticket.User.Username != User {
		replyError(w, cmp.Or(err, errors.New("the ticket names someone else")))
		return
	}
	s.EditHistory(func(h *History) { h.Tickets = append(h.Tickets, ticket.Name) })
	reply(w, ticket)
}

func (s *Server) serveHistory(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var parts []any
	var fault Fault
	path := "/" + r.PathValue("path")
	var err error = apierrors.NewUnauthorized("the ticket is not known")
	s.EditHistory(func(h *History) {
		h.Reached, fault = r.PathValue("namespace")+"/"+r.PathValue("name"), h.Fault
		if slices.Contains(h.Tickets, v1alpha1.TicketName(r.Header.Get(history.TicketHeader))) {
			parts, err = h.answer(path, body)
		}
	})
	if path != history.RunsPath && path != history.DetailPath && !strings.HasPrefix(path, "/packages/") {
		err = cmp.Or(s.rejection(Request{Verb: "get", Resource: "pods/log"}), err)
	}
	switch {
	case fault == Hanging:
		<-r.Context().Done()
	case fault == Down:
		replyError(w, apierrors.NewServiceUnavailable("no endpoints available"))
	case errors.Is(err, errNoRoute):
		http.NotFound(w, r)
	case err != nil:
		replyError(w, err)
	default:
		for i, part := range parts {
			if fault == CutShort && i > 0 && i == len(parts)-1 {
				_ = http.NewResponseController(w).Flush()
				panic(http.ErrAbortHandler)
			}
			reply(w, part)
		}
	}
}

// answer returns the lines of a reply. A zip file or a trace is two: its path, and the run's ID.
func (h *History) answer(path string, body []byte) ([]any, error) {
	switch path {
	case history.UploadPath:
		return h.Packages.upload(body)
	case history.RenewPath:
		return h.Packages.renew(body)
	case usage.Path:
		var query usage.Query
		if err := json.Unmarshal(body, &query); err != nil || h.Usage == nil {
			return nil, cmp.Or(err, errNoRoute)
		}
		return []any{h.Usage(query)}, nil
	case history.RunsPath:
		h.Filter = history.Filter{}
		err := json.Unmarshal(body, &h.Filter)
		return []any{h.list(h.Filter)}, err
	}
	h.Query = history.Query{}
	_ = json.Unmarshal(body, &h.Query)
	at := slices.IndexFunc(h.Runs, func(run *Run) bool {
		return run.ID == h.Query.Run && run.Namespace == h.Query.Namespace
	})
	if at < 0 {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "runs"}, string(h.Query.Run))
	}
	switch run := h.Runs[at]; path {
	case history.DetailPath:
		return []any{run.Detail}, nil
	case history.FilesPath:
		return []any{run.files(h.Query.Attempt)}, nil
	case history.LogPath:
		return run.log(h.Query)
	case history.TasksPath:
		return []any{run.Tasks}, nil
	case history.SearchPath:
		return []any{h.Matches}, nil
	default:
		return []any{path, run.ID}, nil
	}
}

// list goes by namespace, kind, name, ID and limit alone.
func (h *History) list(filter history.Filter) (found history.Runs) {
	for _, run := range h.Runs {
		if cmp.Or(filter.Namespace, run.Namespace) == run.Namespace && cmp.Or(filter.Kind, run.Kind) == run.Kind &&
			cmp.Or(filter.Name, run.Name) == run.Name && strings.HasPrefix(string(run.ID), filter.ID) {
			found.Runs = append(found.Runs, run.Run)
		}
	}
	if filter.Limit > 0 && len(found.Runs) > filter.Limit {
		found.Runs, found.More = found.Runs[:filter.Limit], true
	}
	return found
}

func (r *Run) files(attempt int32) (files []history.File) {
	for _, log := range r.Logs {
		file := log.File
		file.Whole = !log.Growing
		for _, piece := range log.Pieces {
			if strings.HasPrefix(piece, "gap: ") {
				file.Whole = false
			} else {
				file.Size += int64(len(piece))
			}
		}
		if attempt == 0 || attempt == file.Attempt {
			files = append(files, file)
		}
	}
	return files
}

func (r *Run) log(query history.Query) (pieces []any, _ error) {
	for _, log := range r.Logs {
		if log.Attempt != query.Attempt || log.Path != query.Path && (query.Path != "" || !log.Driver) {
			continue
		}
		for _, text := range log.Pieces[query.From:] {
			if gap, isGap := strings.CutPrefix(text, "gap: "); isGap {
				pieces = append(pieces, history.Piece{Gap: gap})
			} else {
				pieces = append(pieces, history.Piece{Text: []byte(text)})
			}
		}
		end := history.LogEnd{Next: int64(len(log.Pieces)), Growing: log.Growing}
		return append(pieces, history.Piece{End: &end}), nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "logs"}, query.Path)
}

// DriverLog returns the log of an attempt's job.
func DriverLog(attempt int32, pieces ...string) *Log {
	return &Log{File: history.File{Attempt: attempt, Path: "head.1/job-driver-id.log", Driver: true}, Pieces: pieces}
}
