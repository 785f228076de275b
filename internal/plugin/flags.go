package plugin

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remora-ray/remora/internal/user/build"
)

// nodeFlags adds the flags of the head or of the workers.
func nodeFlags(flags *pflag.FlagSet, role string, node *build.NodeOptions) {
	of := map[string]string{"head": "the head", "worker": "each worker"}[role]
	flags.StringVar(&node.CPU, role+"-cpu", "", "The CPUs of "+of+" (default "+build.DefaultCPU+")")
	flags.StringVar(&node.Memory, role+"-memory", "", "The memory of "+of+" (default "+build.DefaultMemory+")")
	flags.StringVar(&node.GPU, role+"-gpu", "", "The GPUs of "+of)
	flags.StringVar(&node.EphemeralStorage, role+"-ephemeral-storage", "", "The local disk of "+of)
	flags.Var(pairs{&node.RayStartParams}, role+"-ray-start-params",
		"Flags of ray start on "+of+", as `name=value,...`")
	flags.Var(pairs{&node.NodeSelectors}, role+"-node-selectors", "Labels of the nodes for "+of+", as `key=value,...`")
}

func groupFlags(flags *pflag.FlagSet, group *build.GroupOptions) {
	nodeFlags(flags, "worker", &group.NodeOptions)
	flags.StringVar(&group.TPU, "worker-tpu", "", "The TPUs of each worker")
	flags.Var(optionalCount{&group.Replicas}, "worker-replicas", "The number of replicas (default 1)")
	flags.Var(optionalCount{&group.MinReplicas}, "worker-min-replicas", "The fewest replicas")
	flags.Var(optionalCount{&group.MaxReplicas}, "worker-max-replicas", "The most replicas")
	flags.Var(optionalCount{&group.NumOfHosts}, "num-of-hosts", "The pods in one replica (default 1)")
}

// flagWords makes an error name the flag at fault. name is what gives the object its name.
func flagWords(name string) build.Words {
	words := build.Words{
		"name": name, "worker.name": "GROUP",
		"worker.num-of-hosts": "--num-of-hosts", "autoscaler.version": "--autoscaler",
	}
	for _, key := range []string{
		"labels", "annotations", "ray-version", "image", "service-account", "run-as-user", "ray-cluster",
		"queue", "pool", "priority", "env", "pip", "retries", "deadline", "output",
	} {
		words[key] = "--" + key
	}
	for _, flag := range []string{"secret", "volume", "image-pull-secret", "toleration"} {
		words[flag+"s"] = "--" + flag
	}
	for _, key := range []string{
		"cpu", "memory", "gpu", "tpu", "ephemeral-storage", "ray-start-params", "node-selectors",
		"replicas", "min-replicas", "max-replicas",
	} {
		words["head."+key], words["worker."+key] = "--head-"+key, "--worker-"+key
	}
	return words
}

// clusterFlags returns the flags that describe a new cluster.
func clusterFlags(options *build.ClusterOptions, name string) *pflag.FlagSet {
	flags := pflag.NewFlagSet("cluster", pflag.ContinueOnError)
	options.WorkerGroups, options.Words = make([]build.GroupOptions, 1), flagWords(name)
	flags.StringVar(&options.RayVersion, "ray-version", "",
		"Ray's `version` (default: that of Ray's own image, or "+build.DefaultRayVersion+")")
	flags.StringVar(&options.Image, "image", "", "The `image` of all pods (default: rayproject/ray of that version)")
	flags.VarPF(optionalBool{&options.TokenAuth}, "token-auth", "",
		"Have Ray ask for the cluster's token; =false opens it to all pods (default: as the operator is set)",
	).NoOptDefVal = "true"
	flags.Var(optionalCount{&options.RunAsUser}, "run-as-user",
		"The `ID` of the user that Ray runs as (default: the image's)")
	flags.StringVar(&options.ServiceAccount, "service-account", "", "The pods' service `account`")
	flags.StringVar(&options.Autoscaler.Version, "autoscaler", "", "Run Ray's autoscaler: `v1|v2`")
	nodeFlags(flags, "head", &options.Head)
	groupFlags(flags, &options.WorkerGroups[0])
	flags.Var(&groupsFlag{options: options}, "worker-group",
		"One of several groups, as `name=gpu,replicas=2,gpu=1,...` with the --worker flags as keys (repeatable)")
	flags.StringArrayVar(&options.Volumes, "volume", nil,
		"Mount a PersistentVolumeClaim in every pod: `CLAIM:/PATH[:ro]` (repeatable)")
	flags.StringArrayVar(&options.ImagePullSecrets, "image-pull-secret", nil,
		"The `name` of a Secret with a registry's credentials (repeatable)")
	flags.StringArrayVar(&options.Tolerations, "toleration", nil,
		"Let every pod tolerate a taint: `KEY[=VALUE][:EFFECT]` (repeatable)")
	flags.StringVar(&options.Queue, "queue", "", "Wait in Kueue's LocalQueue of this `name`")
	return flags
}

// secretFlag is not among clusterFlags, as a job may have it on any cluster.
func secretFlag(flags *pflag.FlagSet, options *build.ClusterOptions) {
	flags.StringArrayVar(&options.Secrets, "secret", nil,
		"Make variables of a Secret's keys, or of one: `NAME|VARIABLE=NAME/KEY` (repeatable)")
}

func flagNames(flags *pflag.FlagSet) (names []string) {
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}

// refuseEmpty keeps a shell's unset variable from choosing the default.
func refuseEmpty(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			return errors.New("--" + name + " is empty")
		}
	}
	return nil
}

func metadataFlags(flags *pflag.FlagSet, options *build.ClusterOptions) {
	flags.Var(pairs{&options.Labels}, "labels", "Labels, as `key=value,...`")
	flags.Var(pairs{&options.Annotations}, "annotations", "Annotations, as `key=value,...`")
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

// optionalBool is a flag whose absence differs from false.
type optionalBool struct{ value **bool }

func (optionalBool) Type() string { return "bool" }

func (b optionalBool) String() string {
	if *b.value == nil {
		return ""
	}
	return strconv.FormatBool(**b.value)
}

func (b optionalBool) Set(text string) error {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return errors.New("must be true or false")
	}
	*b.value = &value
	return nil
}

// format is an --output that takes one of a few words.
type format struct {
	chosen  string
	allowed []string
}

func formatFlag(cmd *cobra.Command, allowed ...string) *format {
	f := &format{allowed: allowed}
	cmd.Flags().VarP(f, "output", "o", "The `format`: "+strings.Join(allowed, " or "))
	return f
}

func (*format) Type() string { return "string" }

func (f *format) String() string { return f.chosen }

func (f *format) Set(text string) error {
	if !slices.Contains(f.allowed, text) {
		return errors.New("must be " + strings.Join(f.allowed, " or "))
	}
	f.chosen = text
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
