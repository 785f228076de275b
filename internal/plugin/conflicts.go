package plugin

import (
	"fmt"
	"slices"

	"github.com/spf13/pflag"
)

// A conflict is between any flag of one list and any of another. Its message may name the first.
type conflict struct {
	these, those []string
	message      string
}

func groupConflict() conflict {
	return conflict{oneGroupFlags(), []string{"worker-group"}, "%s does not go with --worker-group; put it there"}
}

func (f *submitFlags) conflicts() []conflict {
	list := func(names ...string) []string { return names }
	cluster := flagNames(f.cluster)
	return []conflict{
		{list("runtime-env"), list("runtime-env-json"), "give %s or --runtime-env-json, not both"},
		{list("ray-cluster", "pool"), list("filename"),
			"%s does not go with --filename; put clusterSelector in the file"},
		{list("pool"), list("ray-cluster"), "give %s or --ray-cluster, not both"},
		{cluster, list("filename", "ray-cluster"),
			"%s describes a new cluster, so it goes with neither --filename nor --ray-cluster"},
		{cluster, list("pool"), "%s describes a new cluster, so it does not go with --pool, whose template does that"},
		{list("priority"), append(list("ray-cluster"), cluster...), "%s orders a pool's jobs, so it needs --pool"},
		{list("ttl-seconds-after-finished"), list("keep-cluster", "ray-cluster"),
			"%s goes with neither --keep-cluster nor --ray-cluster"},
		{list("retries"), list("ray-cluster"), "%s does not go with --ray-cluster: a retry needs a new cluster"},
		{list("queue"), list("keep-cluster"), "%s does not go with --keep-cluster: Kueue must be able to end it"},
		groupConflict(),
	}
}

// check returns an error if both sides were given.
func (c conflict) check(flags *pflag.FlagSet) error {
	if first := firstGiven(flags, c.these); first != "" && firstGiven(flags, c.those) != "" {
		return fmt.Errorf(c.message, "--"+first)
	}
	return nil
}

// opposes reports whether a flag would conflict with one that was given.
func (c conflict) opposes(flags *pflag.FlagSet, name string) bool {
	return slices.Contains(c.these, name) && firstGiven(flags, c.those) != "" ||
		slices.Contains(c.those, name) && firstGiven(flags, c.these) != ""
}

// offByDefault are the flags that ask for nothing if they are given their default value.
var offByDefault = []string{"keep-cluster", "retries", "priority", "filename", "runtime-env", "runtime-env-json"}

func firstGiven(flags *pflag.FlagSet, names []string) string {
	for _, name := range names {
		flag := flags.Lookup(name)
		if flags.Changed(name) && (flag.Value.String() != flag.DefValue || !slices.Contains(offByDefault, name)) {
			return name
		}
	}
	return ""
}
