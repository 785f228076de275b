package packaging

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/test/harness"
)

const (
	withIngress = `ingress: {enabled: true, host: ray.example.com}`
	withRoute   = `httpRoute: {enabled: true, hostnames: [ray.example.com], parentRefs: [{name: g, sectionName: tls}]}`
	withOIDC    = `url: "https://ray.example.com", oidc: {issuer: "https://id.example.com", clientID: remora`
)

// renderServer takes the values below `server`.
func renderServer(t *testing.T, values string, flags ...string) release {
	t.Helper()
	return render(t, "server: {"+values+"}", flags...)
}

// expect compares what an object has at a path with YAML.
func (r release) expect(t *testing.T, key, path, want string) {
	t.Helper()
	if r[key] == nil {
		t.Fatalf("the chart made no %s", key)
	}
	field, _, err := unstructured.NestedFieldNoCopy(r[key].Object, strings.Split(path, ".")...)
	must(t, err)
	text, err := yaml.Marshal(field)
	must(t, err)
	var got, wanted any
	must(t, yaml.Unmarshal(text, &got))
	must(t, yaml.Unmarshal([]byte(want), &wanted))
	if diff := cmp.Diff(wanted, got); diff != "" {
		t.Errorf("%s of %s (-want +got):\n%s", path, key, diff)
	}
}

func TestTheChartRendersTheSameEachTimeAndHoldsNoKey(t *testing.T) {
	first := render(t, "")
	if diff := cmp.Diff(first, render(t, "")); diff != "" {
		t.Error(diff)
	}
	first.expect(t, "Secret ops/remora-server-tls", "data", "null")
	first.expect(t, "ConfigMap ops/remora-server-ca", "data", "null")
}

func TestAccessValuesBecomeTheServersFlags(t *testing.T) {
	const url = "--url=https://ray.example.com"
	usual := render(t, "").serverPod(t).Spec.Containers[0].Args
	oidc := []string{
		"--oidc-client-id=remora", "--oidc-issuer=https://id.example.com", "--oidc-scopes=openid,email,profile",
	}
	for values, want := range map[string][]string{
		withIngress: {url},
		withRoute + `, dashboardDomain: boards.example.net`: {"--dashboard-domain=boards.example.net", url},
		withIngress + `, url: "https://a.example:8/"`:       {"--url=https://a.example:8"},
		`tls: {enabled: false}, sessionLifetime: 1h30m`:     {"--plain-http=true", "--session-lifetime=1h30m"},
		`tls: {secretName: mine}`:                           {"--tls-cert-dir=/etc/remora/tls"},
		withOIDC + `, secretName: s}`:                       append(oidc, url),
		withOIDC + `, impersonate: {prefix: "oidc:", usernameClaim: sub}}`: {
			oidc[0], "--oidc-groups-claim=groups", "--oidc-impersonate-prefix=oidc:", oidc[1], oidc[2],
			"--oidc-username-claim=sub", url,
		},
		`usage: {currency: "€", retention: 30, prices: {cpu: 0.04, memory: 0, nvidia.com/gpu: "2.5"}}`: {
			"--currency=€", "--usage-retention=30", "--price=cpu=0.04", "--price=memory=0",
			"--price=nvidia.com/gpu=2.5",
		},
	} {
		got := renderServer(t, values).serverPod(t).Spec.Containers[0].Args
		got = slices.DeleteFunc(got, func(flag string) bool { return slices.Contains(usual, flag) })
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("flags for %q (-want +got):\n%s", values, diff)
		}
	}
}

func TestAccessValuesThatCannotWorkOrExposeTokensAreRefusedByName(t *testing.T) {
	for values, want := range map[string]string{
		`tls: {enabled: false}, service: {type: LoadBalancer}`: "server.service.type=LoadBalancer",
		`tls: {enabled: false, secretName: mine}`:              "server.tls.enabled=false",
		`tls: {secretName: remora-server-tls}`:                 "keeps its own CA",
		`tls: {issuerRef: {name: a}}`:                          "server.tls.issuerRef needs server.url",
		`url: "http://ray.example.com"`:                        "url",
		`url: "https://ray.example.com/ray"`:                   "url",
		`ingress: {enabled: true}`:                             "server.ingress.host",
		`httpRoute: {enabled: true}`:                           "server.httpRoute.parentRefs",
		`dashboardDomain: a.example`:                           "server.dashboardDomain needs server.url",
		`dashboardDomain: "*.a.example"`:                       "dashboardDomain",
		withIngress + `, dashboardDomain: example.com`:         "server.dashboardDomain must not cover",
		`oidc: {clientID: a}`:                                  "server.oidc.issuer is needed",
		`oidc: {issuer: "https://a"}`:                          "server.oidc.clientID",
		`oidc: {issuer: "https://a", clientID: a}`:             "server.oidc.issuer needs server.url",
		`oidc: {issuer: "http://a", clientID: a}`:              "issuer",
		`oidc: {clientSecret: hunter2}`:                        "clientSecret",
		withOIDC + `, impersonate: {prefix: sys}}`:             "server.oidc.impersonate.prefix",
		`usage: {prices: {disk: 1}}`:                           "disk",
		`usage: {prices: {cpu: -1}}`:                           "cpu",
		`sessionLifetime: 7d`:                                  "sessionLifetime",

		`httpRoute: {enabled: true, hostnames: [a], parentRefs: [{name: g}]}`: "HTTPS listener",
	} {
		_, err := template(t, "server: {"+values+"}")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: want an error with %q and no secret, got %v", values, want, err)
		}
	}
}

func TestOnlyTheAPIsPortIsExposed(t *testing.T) {
	const outside = "Service ops/remora-server-api"
	if render(t, "")[outside] != nil {
		t.Error("there is a second Service by default")
	}
	r := renderServer(t, `service: {type: LoadBalancer, annotations: {a: b}}`)
	r.expect(t, "Service ops/remora-server", "spec.type", "null")
	r.expect(t, outside, "metadata.annotations", "{a: b}")
	r.expect(t, outside, "spec", `{type: LoadBalancer,
  selector: {app.kubernetes.io/name: remora-server, app.kubernetes.io/instance: remora},
  ports: [{name: https-api, port: 8888, targetPort: api, appProtocol: https}]}`)
}

func TestTheIngressEncryptsBothHopsAndCarriesTheDashboards(t *testing.T) {
	const key, nginx = "Ingress ops/remora-server", "nginx.ingress.kubernetes.io/"
	r := renderServer(t, `dashboardDomain: boards.example.net, tls: {issuerRef: {kind: ClusterIssuer, name: acme}},
  ingress: {enabled: true, host: ray.example.com, className: nginx,
    annotations: {`+nginx+`proxy-read-timeout: "60", `+nginx+`proxy-buffering: ""}}`)
	const hosts = `[ray.example.com, "*.boards.example.net"]`
	const paths = `{paths: [{path: /, pathType: Prefix,
    backend: {service: {name: remora-server-api, port: {number: 8888}}}}]}`
	r.expect(t, key, "spec", `{ingressClassName: nginx,
  tls: [{hosts: `+hosts+`, secretName: remora-server-certificate}],
  rules: [{host: ray.example.com, http: `+paths+`}, {host: "*.boards.example.net", http: `+paths+`}]}`)
	r.expect(t, "Certificate ops/remora-server", "spec",
		`{secretName: remora-server-certificate, issuerRef: {kind: ClusterIssuer, name: acme}, dnsNames: `+hosts+`}`)
	var ingress networkingv1.Ingress
	r.decode(t, key, &ingress)
	for name, want := range map[string]string{
		"backend-protocol": "HTTPS", "proxy-ssl-verify": "on", "proxy-ssl-secret": "ops/remora-server-tls",
		"proxy-ssl-name": "remora-server.ops.svc", "proxy-body-size": "0", "proxy-read-timeout": "60",
		"proxy-buffering": "",
	} {
		if got, has := ingress.Annotations[nginx+name]; got != want || has != (want != "") {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	plain := renderServer(t, withIngress+`, tls: {enabled: false}`)[key].GetAnnotations()
	if plain[nginx+"backend-protocol"] != "HTTP" || plain[nginx+"proxy-ssl-secret"] != "" {
		t.Errorf("behind a mesh it has %v", plain)
	}
}

func TestACertificateForAnAddressNamesItAsOne(t *testing.T) {
	renderServer(t, `url: "https://192.0.2.1:8888", tls: {secretName: mine, issuerRef: {name: ca}}`).expect(t,
		"Certificate ops/remora-server", "spec", `{secretName: mine, issuerRef: {name: ca}, ipAddresses: [192.0.2.1]}`)
}

func TestTheRouteVerifiesTheServerAgainstItsCA(t *testing.T) {
	const route, policy = "HTTPRoute ops/remora-server", "BackendTLSPolicy ops/remora-server"
	r := renderServer(t, withRoute+`, dashboardDomain: boards.example.net`)
	r.expect(t, route, "spec", `{parentRefs: [{name: g, sectionName: tls}],
  hostnames: [ray.example.com, "*.boards.example.net"],
  rules: [{backendRefs: [{name: remora-server-api, port: 8888}], timeouts: {request: 0s}}]}`)
	r.expect(t, policy, "spec", `{targetRefs: [{group: "", kind: Service, name: remora-server-api}],
  validation: {hostname: remora-server.ops.svc,
    caCertificateRefs: [{group: "", kind: ConfigMap, name: remora-server-ca}]}}`)
	r.decode(t, route, &gatewayv1.HTTPRoute{})
	r.decode(t, policy, &gatewayv1.BackendTLSPolicy{})
	r.decode(t, "Service ops/remora-server-api", &corev1.Service{})
	fitsGatewayCRD(t, "httproutes", r[route])
	fitsGatewayCRD(t, "backendtlspolicies", r[policy])
	if renderServer(t, withRoute+`, tls: {enabled: false}`)[policy] != nil {
		t.Error("behind a mesh, the gateway is told to use TLS")
	}
}

// fitsGatewayCRD checks an object against the schema in the Gateway API's standard channel.
func fitsGatewayCRD(t *testing.T, plural string, object *unstructured.Unstructured) {
	t.Helper()
	module, err := harness.Run(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api")
	must(t, err)
	text, err := os.ReadFile(
		filepath.Join(strings.TrimSpace(module), "config/crd/standard/gateway.networking.k8s.io_"+plural+".yaml"))
	must(t, err)
	var crd apiextensionsv1.CustomResourceDefinition
	must(t, yaml.Unmarshal(text, &crd))
	i := slices.IndexFunc(crd.Spec.Versions, func(version apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return version.Served && version.Name == object.GroupVersionKind().Version
	})
	if i < 0 {
		t.Fatalf("%s are not served as %s", plural, object.GetAPIVersion())
	}
	text, err = yaml.Marshal(crd.Spec.Versions[i].Schema.OpenAPIV3Schema)
	must(t, err)
	var schema spec.Schema
	must(t, yaml.Unmarshal(text, &schema))
	must(t, validate.AgainstSchema(&schema, object.Object, strfmt.Default))
}

func TestSecretsReachTheServerAsFilesAndVariables(t *testing.T) {
	pod := renderServer(t, withOIDC+`, secretName: sso, caConfigMap: roots}, tls: {secretName: mine}`).serverPod(t).Spec
	container, mounted := pod.Containers[0], map[string]string{}
	for _, mount := range container.VolumeMounts {
		mounted[mount.Name] = mount.MountPath
	}
	certificate, roots, secret := pod.Volumes[1], pod.Volumes[2], container.Env[1]
	got := []any{
		certificate.Secret.SecretName, *certificate.Secret.Optional, roots.ConfigMap.Name,
		slices.Contains(container.Args, "--tls-cert-dir="+mounted[certificate.Name]),
		slices.Contains(container.Args, "--oidc-ca-file="+mounted[roots.Name]+"/ca.crt"),
		secret.Name, secret.ValueFrom.SecretKeyRef.Name, secret.ValueFrom.SecretKeyRef.Key,
	}
	want := []any{"mine", true, "roots", true, true, "OIDC_CLIENT_SECRET", "sso", "client-secret"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestUsageIsScrapedWithATokenOfItsOwnAndTheCA(t *testing.T) {
	const key = "ServiceMonitor ops/remora-server-usage"
	r := render(t, `metrics: {serviceMonitor: {enabled: true, namespace: monitoring, additionalLabels: {release: p}}}`)
	r.expect(t, key, "metadata.labels.release", "p")
	r.expect(t, key, "spec.endpoints", `[{port: api, path: /metrics, interval: 30s, honorLabels: true, scheme: https,
  authorization: {credentials: {name: remora-server-usage, key: token}},
  tlsConfig: {serverName: remora-server.ops.svc, ca: {configMap: {name: remora-server-ca, key: ca.crt}}}}]`)
	r.expect(t, "Secret ops/remora-server-usage", "metadata.annotations",
		`{kubernetes.io/service-account.name: remora-server-usage}`)
	r.expect(t, "ClusterRole /remora-server-usage.ops", "rules", `[{nonResourceURLs: [/metrics], verbs: [get]}]`)
	r.expect(t, "Role ops/remora-server-usage", "rules",
		`[{apiGroups: [remora.ray.io], resources: [tickets], verbs: [create]}]`)
	r.expect(t, "ClusterRoleBinding /remora-server-usage.ops", "subjects",
		`[{kind: ServiceAccount, name: remora-server-usage, namespace: ops}]`)
}

// `helm upgrade --reuse-values` renders the new chart with the old one's defaults.
func TestTheValuesOfAReleaseWithoutTheAPIStillWork(t *testing.T) {
	const old = `usage: null, url: null, dashboardDomain: null, service: null, ingress: null, httpRoute: null,
  tls: null, sessionLifetime: null, oidc: null`
	const monitor = "--set=metrics.serviceMonitor.enabled=true"
	reused, fresh := renderServer(t, old, monitor), render(t, "", monitor)
	want := slices.DeleteFunc(fresh.serverPod(t).Spec.Containers[0].Args, func(flag string) bool {
		return flag == "--session-lifetime=12h" || flag == "--usage-retention=400" // The program's own defaults.
	})
	if diff := cmp.Diff(want, reused.serverPod(t).Spec.Containers[0].Args); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	delete(reused, serverDeployment)
	delete(fresh, serverDeployment)
	if diff := cmp.Diff(fresh, reused); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
