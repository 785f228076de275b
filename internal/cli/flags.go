package cli

import (
	"errors"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/remora-ray/remora/internal/ops"
)

// nodeFlags adds the flags of the head or of the workers.
func nodeFlags(flags *pflag.FlagSet, role string, node *ops.NodeOptions) {
	of := map[string]string{"head": "the head", "worker": "each worker"}[role]
	flags.StringVar(&node.CPU, role+"-cpu", ops.DefaultCPU, "The CPUs of "+of)
	flags.StringVar(&node.Memory, role+"-memory", ops.DefaultMemory, "The memory of "+of)
	flags.StringVar(&node.GPU, role+"-gpu", "", "The GPUs of "+of)
	flags.StringVar(&node.EphemeralStorage, role+"-ephemeral-storage", "", "The local disk of "+of)
	flags.StringToStringVar(&node.RayStartParams, role+"-ray-start-params", nil, "Flags of ray start on "+of+", as `name=value,...`")
	flags.StringToStringVar(&node.NodeSelectors, role+"-node-selectors", nil, "Labels of the nodes for "+of+", as `key=value,...`")
}

func groupFlags(flags *pflag.FlagSet, group *ops.GroupOptions) {
	nodeFlags(flags, "worker", &group.NodeOptions)
	flags.StringVar(&group.TPU, "worker-tpu", "", "The TPUs of each worker")
	flags.Var(optionalCount{&group.Replicas}, "worker-replicas", "The number of replicas (default 1)")
	flags.Var(optionalCount{&group.MinReplicas}, "worker-min-replicas", "The fewest replicas")
	flags.Var(optionalCount{&group.MaxReplicas}, "worker-max-replicas", "The most replicas")
	flags.Var(optionalCount{&group.NumOfHosts}, "num-of-hosts", "The pods in one replica (default 1)")
}

// clusterFlags returns the flags that describe a new cluster with one group.
func clusterFlags(options *ops.ClusterOptions) *pflag.FlagSet {
	flags := pflag.NewFlagSet("cluster", pflag.ContinueOnError)
	options.WorkerGroups = make([]ops.GroupOptions, 1)
	flags.StringVar(&options.RayVersion, "ray-version", "", "Ray's `version` (default: that of Ray's own image, or "+ops.DefaultRayVersion+")")
	flags.StringVar(&options.Image, "image", "", "The `image` of all pods (default: rayproject/ray of that version)")
	flags.BoolVar(&options.TokenAuth, "token-auth", false, "Have Ray answer only those who hold the cluster's token")
	flags.StringVar(&options.ServiceAccount, "service-account", "", "The pods' service `account`")
	flags.StringVar(&options.Autoscaler.Version, "autoscaler", "", "Run Ray's autoscaler: `v1|v2`")
	nodeFlags(flags, "head", &options.Head)
	groupFlags(flags, &options.WorkerGroups[0])
	return flags
}

func metadataFlags(flags *pflag.FlagSet, options *ops.ClusterOptions) {
	flags.StringToStringVar(&options.Labels, "labels", nil, "Labels, as `key=value,...`")
	flags.StringToStringVar(&options.Annotations, "annotations", nil, "Annotations, as `key=value,...`")
}

// optionalCount is a flag whose absence differs from 0.
type optionalCount struct{ value **int32 }

func (optionalCount) Type() string { return "int" }

func (c optionalCount) String() string {
	if *c.value == nil {
		return ""
	}
	return strconv.Itoa(int(**c.value))
}

func (c optionalCount) Set(text string) error {
	count, err := strconv.ParseInt(text, 10, 32)
	if err != nil || count < 0 {
		return errors.New("must be a whole number from 0 to 2147483647")
	}
	*c.value = new(int32(count))
	return nil
}

func hideAllBut(flags *pflag.FlagSet, shown ...string) {
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = !slices.Contains(shown, flag.Name) })
}

// changedBesides returns the first of a command's own flags that was given and is not among those allowed.
func changedBesides(flags *pflag.FlagSet, allowed ...string) (name string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if name == "" && flag.Changed && !slices.Contains(allowed, flag.Name) {
			name = "--" + flag.Name
		}
	})
	return name
}
