package integration

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/test/harness"
)

func errorOf[T any](_ T, err error) error { return err }

// tryAll returns the outcome of each way to read a run, by its path.
func (h *historyReader) tryAll(ctx context.Context, query model.Query) map[string]error {
	query.Pattern = "a"
	return map[string]error{
		model.RunsPath:     errorOf(h.Runs(ctx, model.Filter{Namespace: query.Namespace, ID: string(query.Run)})),
		model.DetailPath:   errorOf(h.Detail(ctx, query)),
		model.FilesPath:    errorOf(h.Files(ctx, query)),
		model.LogPath:      errorOf(h.Log(ctx, query, io.Discard, func(string) {})),
		model.SearchPath:   errorOf(h.Search(ctx, query)),
		model.TasksPath:    errorOf(h.Tasks(ctx, query)),
		model.TracePath:    h.Trace(ctx, query, io.Discard),
		model.DownloadPath: h.Download(ctx, query, io.Discard),
	}
}

// requireAnswers tries each path, and wants these reasons for failure. That of "" is for all other paths.
func (r *recording) requireAnswers(reader *historyReader, query model.Query, want map[string]metav1.StatusReason) {
	r.T.Helper()
	for path, err := range reader.tryAll(r.T.Context(), query) {
		reason, named := want[path]
		if !named {
			reason = want[""]
		}
		if apierrors.ReasonForError(err) != reason || reason == "" && err != nil {
			r.T.Errorf("%s at %s gets %v, want the reason %q", reader.user, path, err, reason)
		}
	}
}

// requireNoHint requires that a reader cannot tell a run from one that never was.
func (r *recording) requireNoHint(reader *historyReader, query model.Query) {
	r.T.Helper()
	absent := query
	absent.Run = uuid.NewUUID()
	others := reader.tryAll(r.T.Context(), absent)
	for path, err := range reader.tryAll(r.T.Context(), query) {
		other := strings.ReplaceAll(fmt.Sprint(others[path]), string(absent.Run), string(query.Run))
		if other != fmt.Sprint(err) {
			r.T.Errorf("%s at %s gets %q for a run, and %q for none", reader.user, path, err, other)
		}
	}
}

// recordJob leaves a deleted job with a log, a task and events.
func (r *recording) recordJob() model.Query {
	r.T.Helper()
	r.Apply(httpJob("name: train", "shutdownAfterJobFinishes: true"))
	head, id := r.playJob("train", nil)
	query := r.awaitAttempt("train", 1)
	head.Append(driverFile(id), "a private line\n")
	r.push(head, batchOf(jobEvent(2, id), taskEvents(2, 1, "fit", "FINISHED", "")))
	r.warnAbout(head.pod, "Unhealthy", "no answer")
	r.warnAbout(harness.Get[rayv1.RayJob](r.Namespace, "train"), "Slow", "it takes long")
	r.finishUnhindered("train", head, id)
	r.Delete(harness.Get[rayv1.RayJob](r.Namespace, "train"))
	r.awaitGoneRun("train")
	r.awaitEndedLog(query, "a private line\n")
	return query
}

// readerWith has one Role with these rules.
func (r *recording) readerWith(name string, rules ...string) *historyReader {
	r.T.Helper()
	reader := r.newReader(r.Env, name, "")
	r.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s},
		rules: [{apiGroups: [ray.io], resources: [rayjobs], verbs: [get, list]}, %s]}`,
		name, strings.Join(rules, ", ")))
	r.Apply(bindingOf("RoleBinding", name, "Role", name, reader.user))
	r.awaitRight(reader.user, "get", "ray.io", "rayjobs")
	return reader
}

func TestHistoryIsReadWithTheRightsThatReadingItLiveTook(t *testing.T) {
	onEachStore(t, func(t *testing.T, env *Env, store Store) {
		type reasons = map[string]metav1.StatusReason
		elsewhere := NewEnv(t)
		r := startRecording(env, store, elsewhere.Name)
		query := r.recordJob()
		leaver := r.newReader(env, "leaver", "view")
		r.requireAnswers(leaver, query, nil)
		r.Delete(harness.Get[rbacv1.RoleBinding](r.Namespace, "leaver"))

		r.requireAnswers(r.viewer, query, nil)
		neighbour := r.newReader(elsewhere, "neighbour", "admin")
		for _, stranger := range []*historyReader{neighbour, r.newReader(env, "nobody", "")} {
			r.requireAnswers(stranger, query, reasons{"": metav1.StatusReasonForbidden})
			r.requireNoHint(stranger, query)
		}
		atHome := query
		atHome.Namespace = elsewhere.Name
		r.requireAnswers(neighbour, atHome, reasons{model.RunsPath: "", "": metav1.StatusReasonNotFound})
		if status := r.postWithTicket(neighbour, r.newTicket(neighbour), "{}"); status != http.StatusForbidden {
			t.Errorf("a list of all namespaces gets %d", status)
		}

		lister := r.readerWith("lister")
		r.requireAnswers(lister, query,
			reasons{model.RunsPath: "", model.DetailPath: "", "": metav1.StatusReasonForbidden})
		r.requireListed(lister, 1)
		r.requireOnlyTheSpec(lister, query)
		var archive bytes.Buffer
		logReader := r.readerWith("log-reader", `{apiGroups: [""], resources: [pods/log], verbs: [get]}`)
		r.Must(logReader.Download(t.Context(), query, &archive))
		described, err := fs.ReadFile(r.unzip(&archive), "run.json")
		if err != nil || bytes.Contains(described, []byte(`"pods"`)) || bytes.Contains(described, []byte(`"events"`)) {
			t.Errorf("one who may list no pods or events downloads %s: %v", described, err)
		}

		r.Eventually("a withdrawn right to end", func() error {
			for path, err := range leaver.tryAll(t.Context(), query) {
				if !apierrors.IsForbidden(err) {
					return fmt.Errorf("%s gives %v", path, err) //nolint:errorlint // It may be nil.
				}
			}
			return nil
		})

		r.server.Restart() // It then has nothing of the run in memory.
		r.server.AwaitRecording()
		store.CutOff()
		_, refusal := neighbour.Detail(t.Context(), query)
		if _, err := r.viewer.Detail(t.Context(), query); !apierrors.IsServiceUnavailable(err) ||
			!apierrors.IsForbidden(refusal) {
			t.Errorf("without the store, the viewer gets %v and a neighbour %v", err, refusal)
		}
		store.Mend()

		r.renewNamespace()
		owner, auditor := r.newReader(env, "owner", "admin"), r.newAuditor(elsewhere)
		r.requireListed(owner, 0)
		r.requireAnswers(owner, query, reasons{model.RunsPath: "", "": metav1.StatusReasonNotFound})
		r.requireNoHint(owner, query)
		r.requireListed(auditor, 1)
		r.requireAnswers(auditor, query, nil)
	})
}

func (r *recording) requireListed(reader *historyReader, count int) {
	r.T.Helper()
	if list, err := reader.Runs(r.T.Context(), model.Filter{Namespace: r.Name}); err != nil || len(list.Runs) != count {
		r.T.Errorf("%s lists %+v, want %d runs: %v", reader.user, list.Runs, count, err)
	}
}

func (r *recording) requireOnlyTheSpec(reader *historyReader, query model.Query) {
	r.T.Helper()
	sizes := func(reader *historyReader) (spec int, rest [4]int) {
		detail, err := reader.Detail(r.T.Context(), query)
		r.Must(err)
		cluster := detail.Clusters[0]
		return len(detail.Spec), [...]int{
			len(detail.Events), len(cluster.Events), len(cluster.Pods), len(cluster.Submissions),
		}
	}
	r.Eventually("the viewer to see events, pods and submissions", func() error {
		if _, rest := sizes(r.viewer); min(rest[0], rest[1], rest[2], rest[3]) == 0 {
			return fmt.Errorf("there are %v", rest)
		}
		return nil
	})
	if spec, rest := sizes(reader); spec == 0 || rest != [4]int{} {
		r.T.Errorf("%s sees a spec of %d bytes, and of the rest %v", reader.user, spec, rest)
	}
}

// renewNamespace replaces the namespace by one of its name. No controller empties it here, so the server and
// the operator keep their roles.
func (r *recording) renewNamespace() {
	r.T.Helper()
	r.Delete(harness.Get[corev1.Namespace](r.Namespace, r.Name))
	namespace := harness.Get[corev1.Namespace](r.Namespace, r.Name)
	namespace.Spec.Finalizers = nil
	r.Must(plane.admin.SubResource("finalize").Update(r.T.Context(), namespace))
	harness.AwaitGone[corev1.Namespace](r.Namespace, r.Name)
	r.Must(plane.admin.Create(r.T.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.Name}}))
	r.Eventually("the new namespace to take objects", func() error {
		return r.TryApply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: first}}`)
	})
}

// newAuditor has the role view in all namespaces.
func (r *recording) newAuditor(home *Env) *historyReader {
	r.T.Helper()
	auditor := r.newReader(home, "auditor", "")
	home.Apply(bindingOf("ClusterRoleBinding", home.Name, "ClusterRole", "view", auditor.user))
	home.awaitRight(auditor.user, "list", "ray.io", "rayjobs")
	return auditor
}

// newTicket returns the secret of a reader's own ticket.
func (r *recording) newTicket(reader *historyReader) string {
	r.T.Helper()
	review := &authenticationv1.SelfSubjectReview{}
	r.Must(reader.kube.Create(r.T.Context(), review))
	return r.ticketNaming(reader, review.Status.UserInfo)
}

func (r *recording) ticketNaming(creator *historyReader, user authenticationv1.UserInfo) string {
	r.T.Helper()
	secret := rand.Text()
	r.Must(creator.kube.Create(r.T.Context(), &v1alpha1.Ticket{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.server.Release.Name, Name: v1alpha1.TicketName(secret)}, User: user,
	}))
	return secret
}

// postWithTicket asks for a list of runs, and returns the reply's status.
func (r *recording) postWithTicket(reader *historyReader, secret, filter string) int {
	r.T.Helper()
	return r.postAt(model.RunsPath, reader, secret, filter)
}

func (r *recording) postAt(path string, reader *historyReader, secret, query string) int {
	r.T.Helper()
	caller, err := rest.HTTPClientFor(reader.config)
	r.Must(err)
	address := reader.config.Host + r.server.proxyPath() + path
	request, err := http.NewRequestWithContext(r.T.Context(), http.MethodPost, address, strings.NewReader(query))
	r.Must(err)
	if secret != "" {
		request.Header.Set(model.TicketHeader, secret)
	}
	response, err := caller.Do(request)
	r.Must(err)
	defer response.Body.Close()
	return response.StatusCode
}

// The tests of package access let a ticket expire, which takes minutes.
func TestHistoryTakesOnlyATicketThatTheAPIServerVouchesFor(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	r := startRecording(env, env.NewFolderStore())
	filter := fmt.Sprintf(`{"namespace": %q}`, r.Name)
	requireStatus := func(what string, reader *historyReader, secret string, want int) {
		t.Helper()
		if got := r.postWithTicket(reader, secret, filter); got != want {
			t.Errorf("%s gets %d, want %d", what, got, want)
		}
	}
	r.requireListed(r.viewer, 0)
	secret := r.newTicket(r.viewer)
	for path := range r.viewer.tryAll(t.Context(), model.Query{Namespace: r.Name}) {
		for _, wrong := range []string{"", rand.Text(), v1alpha1.TicketName(secret)} {
			if got := r.postAt(path, r.viewer, wrong, filter); got != http.StatusUnauthorized {
				t.Errorf("the ticket %q gets %d at %s", wrong, got, path)
			}
		}
	}
	requireStatus("a new ticket", r.viewer, secret, http.StatusOK)
	requireStatus("the same ticket", r.viewer, secret, http.StatusOK)
	harness.AwaitGone[v1alpha1.Ticket](r.server.Release.Namespace, v1alpha1.TicketName(secret))
	if got := r.postWithTicket(r.viewer, secret, "not JSON"); got != http.StatusBadRequest {
		t.Errorf("a malformed query gets %d", got)
	}
	r.server.Restart()
	r.server.AwaitRecording()
	requireStatus("a ticket of the last server", r.viewer, secret, http.StatusUnauthorized)
	r.requireListed(r.viewer, 0)

	release, nobody := r.server.Release, r.newReader(env, "nobody", "")
	binding := harness.Get[admissionregistrationv1.ValidatingAdmissionPolicyBinding](
		release.Namespace, serverName+"-tickets."+release.Name)
	release.Delete(binding)
	r.server.AwaitPolicy(false)
	victim := authenticationv1.UserInfo{Username: r.viewer.user}
	requireStatus("a forged ticket", nobody, r.ticketNaming(nobody, victim), http.StatusServiceUnavailable)
	kept := r.ticketNaming(nobody, victim)
	requireStatus("an honest ticket", r.viewer, r.newTicket(r.viewer), http.StatusServiceUnavailable)

	time.Sleep(time.Second) // A ticket's time of creation is in whole seconds.
	binding.ObjectMeta = metav1.ObjectMeta{Name: binding.Name}
	r.Must(plane.admin.Create(t.Context(), binding))
	r.server.AwaitPolicy(true)
	requireStatus("a ticket that was forged meanwhile", nobody, kept, http.StatusUnauthorized)
	requireStatus("a later ticket", r.viewer, r.newTicket(r.viewer), http.StatusOK)
}
