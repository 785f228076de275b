package live

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/internal/user/view"
)

func TestAnOverviewHearsNothingOfWhatItsUserMayNotList(t *testing.T) {
	inWorld(t, func(w *world) {
		w.grant("ann list rayjobs vision")
		w.grant("root list rayjobs *")
		theirs := job("ranking", "theirs", "")
		w.change(nil, theirs)
		w.change(nil, job("vision", "ours", ""))
		w.change(nil, &rayv1.RayCluster{ObjectMeta: metaOf("vision", "another-kind")})
		ann, root := w.open("ann"), w.open("root")
		pass(time.Second)
		ann.want("vision/ours=")
		root.want("ranking/theirs=", "vision/ours=")
		if first := ann.take(); !first[len(first)-1].Loaded {
			t.Error("the page is not told that it has every row")
		}

		w.change(theirs, job("ranking", "theirs", "slow"))
		w.change(nil, job("language", "first", "new"))
		pass(time.Second)
		root.want("language/first=new", "ranking/theirs=slow", "vision/ours=")
		w.change(theirs, nil)
		w.change(job("vision", "ours", ""), job("vision", "ours", "")) // Its row is the same.
		pass(5 * time.Minute)
		root.want("language/first=new", "vision/ours=")
		if messages := ann.take(); len(messages) > 0 {
			t.Errorf("she is sent %+v", messages)
		}
	})
}

func TestAnOverviewFollowsRightsWithoutAReload(t *testing.T) {
	inWorld(t, func(w *world) {
		w.grant("ann list rayjobs vision")
		w.change(nil, job("ranking", "b", ""))
		ann := w.open("ann")
		pass(time.Second)
		ann.want()
		w.change(nil, job("vision", "a", ""))
		pass(time.Second)
		ann.want("vision/a=")

		w.grant("ann list rayjobs *")
		pass(20 * time.Second)
		ann.want("ranking/b=", "vision/a=")
		w.withdraw("ann list rayjobs *")
		pass(30 * time.Second)
		ann.want("vision/a=")

		ann.take()
		w.edit(func() { w.down = true })
		pass(30 * time.Second)
		ann.want()
		if messages := ann.take(); fmt.Sprint(messages[len(messages)-1].Problems) != fmt.Sprintf("[%v]", unconfirmed) {
			t.Errorf("without an answer, she is sent %+v", messages)
		}
		w.edit(func() { w.down = false })
		pass(10 * time.Second)
		ann.want("vision/a=")

		w.withdraw("ann list rayjobs vision")
		pass(30 * time.Second)
		ann.want()
	})
}

func TestAPageEndsWithTheLastStateOfAnObjectThatCameAndWent(t *testing.T) {
	inWorld(t, func(w *world) {
		w.grant("ann list rayjobs *")
		ann := w.open("ann")
		pass(time.Second)
		for _, name := range []string{"again", "brief"} {
			w.change(nil, job("vision", name, "first"))
			w.change(job("vision", name, "first"), nil)
		}
		w.change(nil, job("vision", "again", "second"))
		pass(time.Second)
		ann.want("vision/again=second")
	})
}

func TestRowsAreEncodedOnceAndSentInBoundedPieces(t *testing.T) {
	inWorld(t, func(w *world) {
		w.grant("ann list rayjobs *")
		for i := range 3000 {
			w.change(nil, job("vision", fmt.Sprint("j", i), ""))
		}
		one, other := w.open("ann"), w.open("ann")
		pass(time.Second)
		rows := 0
		for _, message := range one.take() {
			size := 0
			for _, row := range message.Rows {
				size += len(row)
			}
			if rows += len(message.Rows); size > pieceBytes+1000 || message.Loaded && rows < 3000 {
				t.Fatalf("a message has %d bytes, and loaded is %t after %d rows", size, message.Loaded, rows)
			}
		}
		other.take()
		w.change(job("vision", "j7", ""), job("vision", "j7", "slow"))
		pass(time.Second)
		a, b := one.take(), other.take()
		if rows != 3000 || len(a) != 1 || len(a[0].Rows) != 1 || &a[0].Rows[0][0] != &b[0].Rows[0][0] {
			t.Errorf("after %d rows, one change gives %+v and %+v", rows, a, b)
		}
	})
}

func TestAPageThatDoesNotReadIsDroppedAndHoldsNobodyUp(t *testing.T) {
	inWorld(t, func(w *world) {
		w.grant("ann list rayjobs *")
		reads, ended, release := w.open("ann"), make(chan error, 1), make(chan struct{})
		go func() {
			ended <- w.Fleet(w.as("ann"), func(console.FleetUpdate) error { <-release; return nil })
		}()
		pass(time.Second)
		for i := range maxBacklog + 1 {
			if w.change(nil, job("vision", "busy", fmt.Sprint(i))); i%1000 == 0 {
				pass(time.Second)
			}
		}
		pass(time.Second)
		reads.want(fmt.Sprint("vision/busy=", maxBacklog))
		if len(w.overviews) != 1 {
			t.Errorf("%d pages are still fed", len(w.overviews))
		}
		close(release)
		if err := <-ended; !errors.Is(err, errBehind) && !errors.Is(err, context.Canceled) {
			t.Errorf("it ends with %v", err)
		}
	})
}

func TestManyUsersAskKubernetesLittle(t *testing.T) {
	const users, namespaces = 50, 100
	inWorld(t, func(w *world) {
		for i := range namespaces {
			w.change(nil, job(fmt.Sprint("n", i), "train", ""))
		}
		w.grant("root list rayjobs *")
		w.open("root")
		pass(time.Second)
		if asked := w.takeAsked(); asked != len(view.Kinds) {
			t.Errorf("one who may list everywhere takes %d questions", asked)
		}
		for i := range users {
			w.grant(fmt.Sprintf("u%d list rayjobs n%[1]d", i))
			w.open(fmt.Sprint("u", i))
			w.open(fmt.Sprint("u", i))
		}
		pass(time.Second)
		if asked := w.takeAsked(); asked != users*(len(view.Kinds)+namespaces) {
			t.Errorf("two pages of each user take %d questions", asked)
		}
		pass(2 * time.Minute)
		if perSecond := w.takeAsked() / 120; perSecond > 110 {
			t.Errorf("open pages take %d questions a second", perSecond)
		}
	})
}

func TestAKindThatCannotBeReadIsNamedUnlessItIsPools(t *testing.T) {
	inWorld(t, func(w *world) {
		w.settle(view.Pool, problemWith(view.Pool, &meta.NoKindMatchError{}))
		w.settle(view.CronJob, problemWith(view.CronJob, errors.New("forbidden in the namespace secret-project")))
		ann := w.open("ann")
		pass(time.Second)
		messages := ann.take()
		const want = "[{The server cannot read RayCronJobs. Its log says why. false true}]"
		if last := messages[len(messages)-1]; !last.Loaded || fmt.Sprint(last.Problems) != want {
			t.Errorf("got %+v", last)
		}
		w.settle(view.CronJob, nil)
		pass(time.Second)
		if messages = ann.take(); len(messages) != 1 || len(messages[0].Problems) > 0 {
			t.Errorf("once it can be read, got %+v", messages)
		}
	})
}
