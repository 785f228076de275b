//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/podcert"
	"github.com/remora-ray/remora/test/harness"
)

const (
	headPods   = "ray.io/node-type=head"
	workerPods = "ray.io/node-type=worker"
)

func TestCoreTheAutoscalerWorksUnderTheUsersOwnTLS(t *testing.T) {
	env := NewEnv(t)
	certificate, key, err := podcert.NewCA("ray", time.Now(), rand.Reader)
	env.Must(err)
	env.Must(env.Client.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "ray-ca"}, Data: map[string][]byte{"tls.crt": certificate, "tls.key": key},
	}))
	applyExample(env, "cluster-own-certificates.yaml", "idleTimeoutSeconds: 60", "idleTimeoutSeconds: 5")

	head := awaitReadyCluster(env, "own-certificates").Status.Head
	requireCertificateIsDemanded(env, head.PodIP, certificate)
	scaleUpAndDown(env, "own-certificates")
}

func TestTheAutoscalerWorksUnderTheTLSSwitch(t *testing.T) {
	env := NewEnv(t)
	applyExample(env, "cluster-tls.yaml", "idleTimeoutSeconds: 60", "idleTimeoutSeconds: 5")

	cluster := awaitReadyCluster(env, "tls")
	ca := caOf(env, cluster)
	requireCertificateIsDemanded(env, cluster.Status.Head.PodIP, ca.Data["ca.crt"])
	files, err := env.Exec(cluster.Status.Head.PodName, "find", "/etc/ray", "-type", "f")
	if err != nil || len(strings.Fields(files)) != 3 {
		t.Errorf("want Ray to see its own three files and not the CA's key, got %q, %v", files, err)
	}
	scaleUpAndDown(env, "tls")
	if after := caOf(env, cluster); after.ResourceVersion != ca.ResourceVersion {
		t.Error("scaling rewrote the CA's Secret")
	}
}

func TestAutoscalerV1WorksUnderTLSAndATokenWhenOurImageCannotBePulled(t *testing.T) {
	env := NewEnv(t)
	// Nothing listens at this registry, which is on the node's own loopback.
	env.Operator.SetValues("extraArgs={--submitter-image=localhost:1/absent:1}")
	applyExample(env, "cluster-tls.yaml", "idleTimeoutSeconds: 60", "idleTimeoutSeconds: 5",
		"version: v2", "version: v1",
		"  tlsOptions:", "  authOptions: {}\n  tlsOptions:")

	cluster := awaitReadyCluster(env, "tls")
	if !meta.IsStatusConditionTrue(cluster.Status.Conditions, rayv1.ConditionCertificateFallback) ||
		cluster.Status.AuthMode != rayv1.AuthModeToken {
		t.Errorf("want the fall-back and a token, got %+v", cluster.Status)
	}
	code, err := env.Exec(cluster.Status.Head.PodName, "curl", "-so/dev/null", "-w%{http_code}",
		"localhost:8265/api/jobs/")
	if code != "401" {
		t.Errorf("without a token the dashboard said %q, %v", code, err)
	}
	requireCertificateIsDemanded(env, cluster.Status.Head.PodIP, caOf(env, cluster).Data["ca.crt"])
	scaleUpAndDown(env, "tls")
}

// scaleUpAndDown asks for four CPUs, wants two workers that Ray counts, and wants them gone after.
func scaleUpAndDown(env *Env, name string) {
	head := harness.Get[rayv1.RayCluster](env.Namespace, name).Status.Head
	runPython(env, head.PodName, `
import ray, time
from ray.autoscaler.sdk import request_resources
ray.init()
request_resources(num_cpus=4)
deadline = time.time() + 200
while ray.cluster_resources().get("CPU") != 4:
    assert time.time() < deadline, ray.cluster_resources()
    time.sleep(0.5)`)
	for _, worker := range env.AwaitReadyPods(workerPods, 2) {
		if args := worker.Spec.Containers[0].Args[0]; !strings.Contains(args, "--num-cpus=2 ") {
			env.T.Errorf("worker %s starts as %q", worker.Name, args)
		}
	}

	runPython(env, head.PodName,
		"import ray; from ray.autoscaler.sdk import request_resources; ray.init(); request_resources(num_cpus=0)")
	env.AwaitPods(workerPods, 0)
	cluster := awaitReadyCluster(env, name)
	if cluster.Status.Head.PodUID != head.PodUID || *cluster.Spec.WorkerGroupSpecs[0].Replicas != 0 ||
		!meta.IsStatusConditionTrue(cluster.Status.Conditions, rayv1.ConditionAutoscalerReady) {
		env.T.Errorf("want the same head, a live autoscaler and no replicas, got %+v", cluster.Status)
	}
}

// requireCertificateIsDemanded checks that GCS shows a certificate for its IP, and then refuses a
// client that has none.
func requireCertificateIsDemanded(env *Env, headIP string, caPEM []byte) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(caPEM)
	plain, err := Dial(env.T.Context(), "tcp", net.JoinHostPort(headIP, "6379"))
	env.Must(err)
	defer plain.Close()
	env.Must(plain.SetDeadline(time.Now().Add(30 * time.Second)))

	asked := false
	connection := tls.Client(plain, &tls.Config{
		RootCAs: roots, ServerName: headIP, NextProtos: []string{"h2"},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			asked = true // Only once the server's own has been verified.
			return &tls.Certificate{}, nil
		},
	})
	// A gRPC server that accepts a client speaks first.
	n, err := connection.Read(make([]byte, 1))
	if !asked || n > 0 || os.IsTimeout(err) {
		env.T.Errorf("want GCS to ask for a certificate and hang up; asked: %t, read %d bytes, %v", asked, n, err)
	}
}

func caOf(env *Env, cluster *rayv1.RayCluster) *corev1.Secret {
	return harness.Get[corev1.Secret](env.Namespace, fmt.Sprintf("%s-ca-secret-%.8s", cluster.Name, cluster.UID))
}
