cell:
  engine: sb3
  env:
    id: /project/corridor.py:Corridor
    kwargs: {}
    max_episode_steps: null
    wrappers: []
  gae_lambda: 0.5
  gamma: 0.99
  n_envs: 1
  normalize: true
  numerics: 1
  ppo:
    activation_fn: tanh
    batch_size: 64
    clip_range: 0.2
    clip_range_vf: null
    ent_coef: 0.0
    learning_rate: 0.01
    log_std_init: 0.0
    max_grad_norm: 0.5
    n_epochs: 2
    n_steps: 128
    net_arch:
    - 4
    normalize_advantage: true
    ortho_init: true
    sde_sample_freq: -1
    target_kl: null
    use_sde: false
    vf_coef: 0.5
  source: sc3c50f1b56a0
  steps: 512
  value_lambda: null
source:
  files:
    /project/corridor.py: corridor
  modules:
    corridor:
      path: /project/corridor.py
      text: "import gymnasium as gym\nimport numpy as np\n\n\nclass Corridor(gym.Env):\n\
        \    \"\"\"Five steps, each of which pays its action.\"\"\"\n\n    observation_space\
        \ = gym.spaces.Box(0, 1, (1,), np.float32)\n    action_space = gym.spaces.Discrete(2)\n\
        \n    def reset(self, *, seed=None, options=None):\n        super().reset(seed=seed)\n\
        \        self.step_count = 0\n        return np.zeros(1, np.float32), {}\n\
        \n    def step(self, action):\n        self.step_count += 1\n        observation\
        \ = np.array([self.step_count / 5], np.float32)\n        return observation,\
        \ float(action), self.step_count == 5, False, {}\n"
  roots:
  - /project
  - /project
  - /project
