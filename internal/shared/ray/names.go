package ray

// Variables that the operator gives a pod, and that the submitter reads.
const (
	EnvDashboardAddress = "RAY_DASHBOARD_ADDRESS"
	EnvSubmissionID     = "RAY_JOB_SUBMISSION_ID"
	EnvAuthToken        = "RAY_AUTH_TOKEN"
	// EnvKubernetesAuth, when true, makes KubernetesTokenFile the pod's token.
	EnvKubernetesAuth = "RAY_ENABLE_K8S_TOKEN_AUTH"
)

// MetadataOwner is the key in a job's metadata that holds the UID of the RayJob that submitted it.
const MetadataOwner = MetadataPrefix + "rayjob-uid"

// KubernetesTokenFile is where Ray looks for a service account's token.
const KubernetesTokenFile = "/var/run/secrets/ray.io/serviceaccount/token"

// DefaultDashboardPort is where a head's dashboard listens, unless told otherwise.
const DefaultDashboardPort = 8265

// ProxyHealthPath answers 200 while a Serve proxy takes requests.
const ProxyHealthPath = "/-/healthz"
