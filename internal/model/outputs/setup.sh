# shellcheck shell=sh disable=SC2154
# This travels in a variable, where Ray expands the names that its environment has. So all names are our own.
remora_fail() { echo "remora: cannot keep the outputs in $remora_folder: $*" >&2; exit 1; }
remora_only_variable() { echo "remora: $*, so only the files in the folder that REMORA_OUTPUT_DIR names are kept." >&2; }

# Ray sends a job's output to a file in its log folder, wherever that is.
remora_dir=$(dirname "$(readlink /proc/$$/fd/1)")/$remora_place
mkdir -p "$remora_dir" || remora_fail "Ray's log folder takes no files"
export REMORA_OUTPUT_DIR="$remora_dir"

case $(pwd) in
*/runtime_resources/working_dir_files/*) remora_uploaded=true ;;
*) remora_uploaded=false ;;
esac
if $remora_shared && $remora_uploaded; then
  # Ray gives all jobs with the same package one folder. This job gets its own, of hard links.
  remora_own=$(pwd).$(basename "$remora_place")
  { rm -rf "$remora_own" && cp -al . "$remora_own" && cd "$remora_own"; } || remora_fail "the working folder cannot be copied"
fi

if $remora_shared && ! $remora_uploaded; then
  remora_only_variable "this job has no working folder of its own"
elif [ ! -w . ]; then
  remora_only_variable "the working folder is read-only"
else
  case $(readlink "$remora_folder") in */remora-outputs/*) rm "$remora_folder" ;; esac
  rmdir "$remora_folder" 2>/dev/null
  if $remora_uploaded && [ -d "$remora_folder" ]; then
    # An earlier run's files must not pass for this one's.
    (cd "./$remora_folder" && find . -type d -exec mkdir -p "$remora_dir/{}" \;)
    mv "$remora_folder" "$remora_folder.uploaded" &&
      echo "remora: $remora_folder starts without files. Those that were uploaded are in $remora_folder.uploaded." >&2
  fi
  [ ! -e "$remora_folder" ] || remora_fail "$(pwd) has that name already; choose another"
  { mkdir -p "$(dirname "$remora_folder")" && ln -s "$remora_dir" "$remora_folder"; } || remora_fail "no link can be made"
  # A job may remove the link, and make the folder anew.
  remora_link=$(pwd)/$remora_folder
  trap '[ -L "$remora_link" ] || [ ! -d "$remora_link" ] || cp -R "$remora_link/." "$remora_dir"' EXIT
  # Ray stops a job with this signal, which would skip that copy.
  trap 'exit 143' TERM
fi
