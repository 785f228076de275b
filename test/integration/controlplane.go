// Package integration tests the operator's binary against a real API server, with the chart's
// CRDs and RBAC. There is no kubelet, scheduler or Job controller: each test plays their part.
// The garbage collector, the quota controller and the aggregation of roles are real.
package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/remora-ray/remora/test/harness"
	"github.com/remora-ray/remora/test/oidcprovider"
)

// controlPlane is shared by all tests, which keep apart by their namespaces.
type controlPlane struct {
	tools, scratch string
	servers        *envtest.Environment
	admin          client.Client
	controllers    *exec.Cmd
	// restarted is the API server, once the one that envtest started has been replaced.
	restarted *exec.Cmd
	// s3 is SeaweedFS, once a test has needed it.
	s3        *exec.Cmd
	s3Sockets []string
	// provider is an OIDC issuer that the API server trusts.
	provider *oidcprovider.Provider
}

var plane controlPlane

func (p *controlPlane) adminKubeconfig() string    { return filepath.Join(p.scratch, "admin.conf") }
func (p *controlPlane) operatorKubeconfig() string { return filepath.Join(p.scratch, "operator.conf") }

func (p *controlPlane) start(ctx context.Context) (err error) {
	log.SetLogger(logr.Discard())
	if p.tools, err = harness.Install(ctx, "etcd", "kubernetes", "helm"); err != nil {
		return err
	}
	if p.scratch, err = os.MkdirTemp("", "remora-integration-"); err != nil {
		return err
	}
	if err := p.startServers(); err != nil {
		return fmt.Errorf("starting the API server: %w", err)
	}
	if err := p.startControllers(ctx); err != nil {
		return fmt.Errorf("starting the controller manager: %w", err)
	}
	if err := p.grantChartRBAC(ctx); err != nil {
		return fmt.Errorf("applying the chart's RBAC: %w", err)
	}
	operator, err := p.signIn(ctx, harness.ReleaseNamespace, harness.ReleaseName)
	if err != nil {
		return err
	}
	return writeKubeconfig(p.operatorKubeconfig(), operator, harness.ReleaseNamespace)
}

func (p *controlPlane) startServers() (err error) {
	etcd, err := p.tiedToThisProcess("etcd")
	if err != nil {
		return err
	}
	apiServer, err := p.tiedToThisProcess("kube-apiserver")
	if err != nil {
		return err
	}
	if p.provider, err = oidcprovider.Start(p.scratch); err != nil {
		return err
	}
	p.servers = &envtest.Environment{
		ControlPlane: envtest.ControlPlane{
			Etcd:      &envtest.Etcd{Path: etcd},
			APIServer: &envtest.APIServer{Path: apiServer},
		},
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 3 * time.Minute,
		CRDInstallOptions: envtest.CRDInstallOptions{
			Paths: []string{harness.Path("charts/remora/crds")}, MaxTime: 2 * time.Minute,
		},
		ErrorIfCRDPathMissing: true,
	}
	p.servers.ControlPlane.APIServer.Configure().
		Set("bind-address", "127.0.0.1").
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("oidc-issuer-url", p.provider.URL).Set("oidc-ca-file", p.provider.CAFile).
		Set("oidc-client-id", oidcprovider.ClientID).Set("oidc-signing-algs", oidcprovider.Algorithm).
		Set("oidc-username-claim", "email").Set("oidc-groups-claim", "groups").
		// The operator dials a Service's cluster IP, which must not lead off this machine.
		Set("service-cluster-ip-range", "127.255.0.0/16").
		// As on OpenShift, where an owner reference needs the right to the owner's finalizers.
		Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
	config, err := p.servers.Start()
	if err != nil {
		return err
	}
	if p.admin, err = harness.NewClient(config); err != nil {
		return err
	}
	return os.WriteFile(p.adminKubeconfig(), p.servers.KubeConfig, 0o600)
}

// tiedToThisProcess returns a script that runs a tool until this process ends. envtest's servers
// would otherwise outlive a test that times out or is interrupted.
func (p *controlPlane) tiedToThisProcess(tool string) (string, error) {
	path := filepath.Join(p.scratch, tool)
	quoted := "'" + strings.ReplaceAll(filepath.Join(p.tools, tool), "'", `'\''`) + "'"
	script := "#!/bin/sh\necho $$ >\"$0.pid\"\nexec setpriv --pdeathsig KILL " + quoted + " \"$@\"\n"
	return path, os.WriteFile(path, []byte(script), 0o700)
}

func (p *controlPlane) startControllers(ctx context.Context) error {
	p.controllers = exec.CommandContext(ctx, filepath.Join(p.tools, "kube-controller-manager"),
		"--kubeconfig="+p.adminKubeconfig(), "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=500", "--kube-api-burst=1000",
		"--controllers=garbage-collector-controller,resourcequota-controller,"+
			"persistentvolumeclaim-protection-controller,"+
			"clusterrole-aggregation-controller")
	p.controllers.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return p.controllers.Start()
}

func (p *controlPlane) grantChartRBAC(ctx context.Context) error {
	rendered, err := harness.Template(ctx, "remora", harness.ReleaseNamespace,
		"--set=useKubernetesProxy=true", // for the tests that pass its flag
		"--show-only=templates/serviceaccount.yaml", "--show-only=templates/rbac.yaml",
		"--show-only=templates/aggregated-roles.yaml", "--show-only=templates/admission-policy.yaml")
	if err != nil {
		return err
	}
	objects, err := harness.Decode(rendered)
	if err != nil {
		return err
	}
	err = p.admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: harness.ReleaseNamespace}})
	for _, object := range objects {
		err = errors.Join(err, p.admin.Create(ctx, object))
	}
	return err
}

// signIn returns the access of a ServiceAccount that exists.
func (p *controlPlane) signIn(ctx context.Context, namespace, name string) (*rest.Config, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))},
	}
	if err := p.admin.SubResource("token").Create(ctx, account, request); err != nil {
		return nil, fmt.Errorf("getting the token of %s: %w", name, err)
	}
	config := rest.AnonymousClientConfig(p.servers.Config)
	config.BearerToken = request.Status.Token
	return config, nil
}

func writeKubeconfig(path string, config *rest.Config, namespace string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			"test": {Server: config.Host, CertificateAuthorityData: config.CAData},
		},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"account": {Token: config.BearerToken}},
		Contexts: map[string]*clientcmdapi.Context{
			"test": {Cluster: "test", AuthInfo: "account", Namespace: namespace},
		},
		CurrentContext: "test",
	}, path)
}

// stop ends whatever has been started.
func (p *controlPlane) stop() (err error) {
	kill(p.controllers)
	kill(p.restarted)
	kill(p.s3)
	for _, socket := range p.s3Sockets {
		_ = os.Remove(socket)
	}
	if p.servers != nil && p.servers.Config != nil {
		err = p.servers.Stop()
	}
	return errors.Join(err, os.RemoveAll(p.scratch))
}

func kill(cmd *exec.Cmd) {
	if cmd != nil && cmd.Process != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

// AdminConfig returns an administrator's access to the API server.
func AdminConfig() *rest.Config {
	return rest.CopyConfig(plane.servers.Config)
}
