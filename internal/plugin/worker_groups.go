package plugin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/remora-ray/remora/internal/user/build"
)

// groupsFlag is --worker-group. Its groups take the place of the one that the --worker flags describe.
type groupsFlag struct {
	options *build.ClusterOptions
	typed   []string
	groups  []*typedGroup
}

// A typedGroup has --worker flags of its own, without that prefix, as its keys.
type typedGroup struct {
	options build.GroupOptions
	keys    *pflag.FlagSet
}

func newTypedGroup() *typedGroup {
	group := &typedGroup{keys: pflag.NewFlagSet("", pflag.ContinueOnError)}
	group.keys.StringVar(&group.options.Name, "name", "", "")
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	groupFlags(flags, &group.options)
	flags.VisitAll(func(flag *pflag.Flag) { group.keys.Var(flag.Value, strings.TrimPrefix(flag.Name, "worker-"), "") })
	return group
}

func (g *typedGroup) key(name string) (*pflag.Flag, error) {
	if key := g.keys.Lookup(name); key != nil {
		return key, nil
	}
	return nil, fmt.Errorf("there is no key %q; the keys are %s", name, strings.Join(flagNames(g.keys), ", "))
}

func (*groupsFlag) Type() string { return "pairs" }

func (*groupsFlag) String() string { return "" }

// Set only keeps the text: pflag would repeat it in an error, and a start parameter may be a password.
func (f *groupsFlag) Set(text string) error {
	f.typed = append(f.typed, text)
	return nil
}

// parse reads what was typed.
func (f *groupsFlag) parse() error {
	for _, text := range f.typed {
		group, err := parseTypedGroup(text)
		if err == nil && f.named(group.options.Name) != nil {
			err = fmt.Errorf("two groups have the name %q", group.options.Name)
		}
		if err != nil {
			return fmt.Errorf("--worker-group: %w", err)
		}
		f.groups = append(f.groups, group)
	}
	return nil
}

var errUnnamedGroup = errors.New("each group needs a name")

func parseTypedGroup(text string) (*typedGroup, error) {
	group := newTypedGroup()
	for _, pair := range splitPairs(text) {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, errors.New("must be written as name=gpu,replicas=2,gpu=1")
		}
		key, err := group.key(strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		if key.Changed = true; value == "" {
			return nil, fmt.Errorf("%s has no value", key.Name)
		} else if err := key.Value.Set(value); err != nil {
			return nil, fmt.Errorf("%s %w", key.Name, err)
		}
	}
	if group.options.Name == "" {
		return nil, errUnnamedGroup
	}
	return group, nil
}

func (f *groupsFlag) named(name string) *typedGroup {
	if i := slices.IndexFunc(f.groups, func(group *typedGroup) bool { return group.options.Name == name }); i >= 0 {
		return f.groups[i]
	}
	return nil
}

// apply puts the groups in the cluster's options, if the flag was given.
func (f *groupsFlag) apply() {
	if f.groups == nil {
		return
	}
	f.options.WorkerGroups = []build.GroupOptions{}
	for i, group := range f.groups {
		f.options.WorkerGroups = append(f.options.WorkerGroups, group.options)
		f.options.Words[build.GroupPath(i).String()] = "--worker-group[" + group.options.Name + "]"
	}
}

func groupsOf(flags *pflag.FlagSet) *groupsFlag {
	groups, _ := flags.Lookup("worker-group").Value.(*groupsFlag)
	return groups
}

// oneGroupFlags names the flags that describe the one group of a cluster without --worker-group.
func oneGroupFlags() []string {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	groupFlags(flags, &build.GroupOptions{})
	return flagNames(flags)
}
