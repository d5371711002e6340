// The plugin that mdfleet gives opencode for one run. It adds the pre-edit hook, and events that the output lacks.
import { spawnSync } from "node:child_process"

const WRITE_TOOLS = ["write", "edit", "multiedit", "patch", "apply_patch"]

export const Mdfleet = async ({ directory }) => {
  let mainSession // This is the first session to call the model. The others belong to sub-agents.
  const emit = (type, fields) => process.stdout.write(JSON.stringify({ type: `mdfleet.${type}`, ...fields }) + "\n")

  return {
    // opencode applies the last rule that matches, and has merged mdfleet's rules with the user's in no useful order.
    // The user's rules go between mdfleet's allow and deny rules. Rules that ask are dropped, as nobody can answer.
    config: async ({ permission }) => {
      if (!process.env.MDFLEET_SHELL_RULES) return
      const ours = JSON.parse(process.env.MDFLEET_SHELL_RULES)
      const theirs = Object.entries(permission.bash).filter(([rule, action]) => !(rule in ours) && action !== "ask")
      const oursThat = (wanted) => Object.entries(ours).filter(([, action]) => action === wanted)
      permission.bash = Object.fromEntries([["*", "deny"], ...oursThat("allow"), ...theirs, ...oursThat("deny")])
    },

    "chat.params": async ({ sessionID, model }, { options }) => {
      mainSession ??= sessionID
      if (sessionID !== mainSession) return
      // Each model has its own levels of effort, and opencode ignores a `--variant` that the model lacks.
      const variant = JSON.parse(process.env.MDFLEET_VARIANTS ?? "[]").find((name) => model.variants?.[name])
      if (variant) Object.assign(options, model.variants[variant])
      emit("request", { sessionID, model: `${model.providerID}/${model.id}`, window: model.limit?.context })
    },

    "tool.execute.before": async ({ tool }, { args }) => {
      const shortened = Object.entries(args ?? {}).map(([name, value]) => [name, String(value).slice(0, 500)])
      emit("tool", { tool, input: Object.fromEntries(shortened) })
      if (!WRITE_TOOLS.includes(tool)) return
      const input = JSON.stringify({ cwd: directory, tool_input: args })
      const guard = spawnSync("/bin/sh", ["-c", process.env.MDFLEET_GUARD], { input, encoding: "utf8" })
      if (guard.status !== 0) throw new Error(guard.stderr || "mdfleet could not check this write. Try again.")
    },

    event: async ({ event: { type, properties } }) => {
      if (type === "session.status" && properties.status.type === "retry") {
        emit("retry", { message: properties.status.message, timestamp: Date.now(), next: properties.status.next })
      } else if (type === "message.part.updated" && properties.part.type === "step-finish") {
        if (properties.part.sessionID !== mainSession) emit("subagent_step", { part: properties.part })
      }
    },
  }
}
