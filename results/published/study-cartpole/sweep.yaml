format: 1
versions: {gaesweep: 0.1.0, stable-baselines3: 2.9.2, torch: 2.13.0+cpu, numba: 0.68.1,
  numpy: 2.4.6, gymnasium: 1.4.0}
commands:
- overrides: [sweep=study-cartpole]
  settings:
    env: CartPole-v1
    env.max_episode_steps: 1000
    env.wrappers: null
    gamma: [0.92, 0.96, 0.98, 0.99, 1]
    gae_lambda: [0, 0.36, 0.68, 0.84, 0.92, 0.96, 0.98, 0.99, 1]
    value_lambda: null
    steps: 60000
    n_envs: 1
    normalize: true
    engine: compiled
    source: null
    numerics: 1
    ppo.learning_rate: 0.0003
    ppo.n_steps: 2048
    ppo.batch_size: 64
    ppo.n_epochs: 10
    ppo.clip_range: 0.2
    ppo.clip_range_vf: null
    ppo.normalize_advantage: true
    ppo.ent_coef: 0
    ppo.vf_coef: 0.5
    ppo.max_grad_norm: 0.5
    ppo.use_sde: false
    ppo.sde_sample_freq: -1
    ppo.target_kl: null
    ppo.net_arch: '[64,64]'
    ppo.activation_fn: tanh
    ppo.ortho_init: true
    ppo.log_std_init: 0
  seeds: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20
  cells: caa684f72b005 c5cd8c9dd474a c1ddf8ae57a16 c66d30cc9a467 c4db302cf64bc cecb76d80f726
    c017146a3405b c8b1871bb59e5 cd2699e0f438d c7fe15f7f6f67 c22ba1fb80200 c23f76d0238e0
    c45c630d5972d cc855d95a00ba c1bc5d8892eb6 c79acf06e2d11 c3e73e875e2b5 c93be2cbb6a49
    ca694ab7063ca c4712655a3c3f c13df071cb5d1 c24d7e2a87480 c08c9da1730ff c0e073e9e3e46
    cbc53d1d7cf8f cd472d9a4c887 c5c0c1dad0431 c5deaf4ad04a6 cb3bfc21e1b0d cf5a507d0d768
    c17c23c811540 c404d19e798db c3e7c2906cb2e c8cc9dbec9b1a c7396c9bfe545 c29b4f285dcff
    c6501d4200770 c0d406859a8bd c9b5ce1a511f2 c9569980352bf cc80ba272782b c4f95321ab969
    ca753c4911a8e cacc3955ef381 c583888cd33cc
  options: []
  origins: []
